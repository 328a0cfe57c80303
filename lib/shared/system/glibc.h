/* All that is known of glibc's internals: what its manual does not promise. */
#pragma once

#include "shared/system/kernel.h"
#include "shared/system/loaded_object.h"

#include <pthread.h>

/* glibc keeps these two for cancellation and for setuid, and lets no program block them. */
#define GLIBC_CANCEL_SIGNAL __SIGRTMIN
#define GLIBC_SETXID_SIGNAL (__SIGRTMIN + 1)
#define GLIBC_SIGNALS (SIGNAL_BIT(GLIBC_CANCEL_SIGNAL) | SIGNAL_BIT(GLIBC_SETXID_SIGNAL))
/* The word of a sigset_t that the kernel uses. A signal frame holds no more than that. */
#define SIGSET_BITS(set) ((set)->__val[0])
/* A symbol that only the dynamic loader defines. */
#define GLIBC_LOADER_SYMBOL "_rtld_global"
/* One that only libpthread defines or, from glibc 2.34 on, libc. */
#define GLIBC_LIBPTHREAD_SYMBOL "__pthread_get_minstack"
/* With this before them, the names of the heap calls lead to glibc's own whoever interposes. */
#define GLIBC_INNER_PREFIX "__libc_"
/* Before 2.34 libc has only this dlopen, which needs that flag to act as the public one. */
#define GLIBC_INNER_DLOPEN "__libc_dlopen_mode"
#define GLIBC_INNER_DLOPEN_FLAG 0x80000000U

/* The module that holds the C library: the executable, if that is static. */
struct loaded_object glibc_object(void);
bool glibc_is_at_least(const char *version);

/* Above this lie the arguments and the environment. */
uintptr_t glibc_main_stack_top(void);
/* Works before libc has started up. */
char **glibc_arguments(bool is_static);
/* Takes the lock of the list of streams, for good. */
void glibc_lock_streams(void);

/* x86-64 only. As glibc has found out: asking the processor is slow in a virtual machine. */
bool glibc_cpu_has_crc32_and_xsave(void);
/*
 * Takes back the calling thread's restartable sequences, as if the kernel had none. The threads
 * that it starts later then do without as well.
 */
void glibc_stop_rseq(void);
/* Whether that is the area that glibc registers for this thread. If that fails, it aborts. */
bool glibc_is_own_rseq(uintptr_t area);

/* A symbol of libc's, since 2.34, that tells debuggers of a field in a link map. */
#define GLIBC_TLS_OFFSET_SYMBOL "_thread_db_link_map_l_tls_offset"

enum {
	GLIBC_MOST_DESCRIPTOR_BYTES = 2560
};

/*
 * Where the module's thread-local data begins for the calling thread. 0 if it is in a block, as
 * that of a module loaded later mostly is, or if `field`, that symbol's address, is NULL.
 */
uintptr_t glibc_static_tls(const struct link_map *map, const void *field);

bool glibc_has_had_threads(void);
/* As libc believes it. In a child of vfork that is the parent's, whose memory the child borrows. */
int glibc_thread_id(void);
/* For a robust mutex. Unlike trying to lock it, this changes nothing. */
bool glibc_mutex_owner_died(const pthread_mutex_t *mutex);

enum {
	/* Each of malloc's arenas but the first lies at a multiple of this. */
	GLIBC_ARENA_BYTES = 64 << 20
};

/* The mapped size of the arena that begins at such a multiple, or 0 if none does. */
size_t glibc_arena_size(uintptr_t address);
/* Whether malloc's own header says that the block lies in such an arena. */
bool glibc_is_in_later_arena(uintptr_t block);
/*
 * malloc's lists point to chunk headers, and a header's first word lies in the last bytes of the
 * block before it. Whether a pointer to `address`, which is inside `block`, could be such a link.
 */
bool glibc_may_be_chunk_link(struct range block, uintptr_t address);
