/* The definitions that our hooks hide: libc's, or those of a later preloaded library. */
#pragma once

/* clang-format off */
#define HOOKED_FUNCTIONS(X) \
	X(brk) X(clone) X(dlmopen) X(dlopen) X(execve) X(execvpe) X(fread) \
	X(fread_unlocked) X(fwrite) X(fwrite_unlocked) X(mmap) X(mprotect) X(mremap) X(munmap) \
	X(popen) X(posix_spawn) X(posix_spawnp) X(prctl) X(pread) X(pwrite) X(read) \
	X(recv) X(recvfrom) X(sbrk) X(send) X(sendto) X(sigaction) \
	X(sigaltstack) X(signal) X(sigset) X(system) X(sysv_signal) X(write)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member */
#define ORIGINAL_FIELD(name) void *(name);

struct originals {
	HOOKED_FUNCTIONS(ORIGINAL_FIELD)
};

extern struct originals originals;

/* One of them, with its type. */
#define ORIGINAL(name) ((__typeof__(name) *)originals.name)

/* These are looked up at the start. */
void originals_find(void);

/*
 * For a hook that is seldom called or that makes a system call: looks the definition up now, and so
 * adds nothing to the start. NULL if there is none. The runtime must have started.
 */
#define FIND_ORIGINAL(name) ((__typeof__(name) *)original_named(#name))
void *original_named(const char *name);
