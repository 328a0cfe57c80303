/* All that is known of glibc's internals: what its manual does not promise. */
#pragma once

#include "shared/system/kernel.h"
#include "shared/system/pages.h"

#include <link.h>
#include <pthread.h>
#include <sys/rseq.h>

/* glibc keeps these two for cancellation and for setuid, and lets no program block them. */
#define GLIBC_SETXID_SIGNAL (__SIGRTMIN + 1)
#define GLIBC_SIGNALS (SIGNAL_BIT(__SIGRTMIN) | SIGNAL_BIT(GLIBC_SETXID_SIGNAL))
/* The word of a sigset_t that the kernel uses. A signal frame holds no more than that. */
#define SIGSET_BITS(set) ((set)->__val[0])
/* A symbol that only the dynamic loader defines. */
#define GLIBC_LOADER_SYMBOL "_rtld_global"
/* With this before them, the names of the heap calls lead to glibc's own whoever interposes. */
#define GLIBC_INNER_PREFIX "__libc_"

struct loaded_object {
	const struct link_map *map;
	struct range range;
	const void *unwind_index; /* .eh_frame_hdr, or NULL */
};

/* The module that holds the address. Takes no lock. Leaves `found` alone if there is none. */
bool glibc_find_object(const void *address, struct loaded_object *found);
/* The module that holds the C library: the executable, if that is static. */
struct loaded_object glibc_object(void);
/* True while dlclose is at work, when the list of modules may name one that is unmapped. */
bool glibc_is_unloading(void);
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
static inline bool glibc_is_own_rseq(uintptr_t area)
{
	return area == cpu_thread_pointer() + (uintptr_t)__rseq_offset;
}

bool glibc_has_had_threads(void);
/* As libc believes it. In a child of vfork that is the parent's, whose memory the child borrows. */
int glibc_thread_id(void);
/* For a robust mutex. Unlike trying to lock it, this changes nothing. */
bool glibc_mutex_owner_died(const pthread_mutex_t *mutex);

/* What glibc tells debuggers of its thread descriptor, struct pthread. 0 where it does not. */
struct glibc_thread_layout {
	size_t size, state_offset, priority_offset;
};

/* `find` gives the address of one of libc's symbols, or NULL. */
struct glibc_thread_layout glibc_thread_layout(const void *(*find)(const char *name));

/* A thread that glibc has started, running or ended. Its descriptor tops its stack. */
struct glibc_thread {
	uintptr_t descriptor;
	struct range stack;
	struct range result;    /* empty once the thread has been joined, or has ended detached */
	struct range tls_table; /* the pointer to it, which is kept for the stack's next thread */
};

enum {
	GLIBC_DESCRIPTOR_SEARCH_BYTES =
		2 * SMALLEST_PAGE_BYTES /* it lies within this of the stack's top */
};

/* Searches the range, which must be readable and aligned to a page. */
bool glibc_find_thread(struct range range, const struct glibc_thread_layout *layout,
                       struct glibc_thread *thread);

enum {
	/* Each of malloc's arenas but the first lies at a multiple of this. */
	GLIBC_ARENA_BYTES = 64 << 20
};

/* The mapped size of the arena that begins at such a multiple, or 0 if none does. */
size_t glibc_arena_size(uintptr_t address);
/*
 * malloc's lists point to chunk headers, and a header's first word lies in the last bytes of the
 * block before it. Whether a pointer to `address`, which is inside `block`, could be such a link.
 */
bool glibc_may_be_chunk_link(struct range block, uintptr_t address);
