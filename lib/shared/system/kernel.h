/* System calls for code inside the user's process, which must not disturb errno. */
#pragma once

#include "shared/system/cpu.h"

#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#define kernel_call_padded(number, a, b, c, d, e, f, ...)                                          \
	cpu_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
/* kernel_call(SYS_name, arguments...) gives the result, or -errno. */
#define kernel_call(...) kernel_call_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* Other TLS models can allocate. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define SIGNAL_BIT(number) ((uint64_t)1 << ((number)-1))
#define CRASH_SIGNALS                                                                              \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |      \
	 SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

/* Zeroed memory, or NULL. */
static inline void *kernel_map(size_t size, int protection)
{
	long result = kernel_call(SYS_mmap, 0, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	return result < 0 ? NULL : (void *)result;
}

/* Unlike libc's, it reaches libc's own signals too. Returns the earlier mask. */
static inline uint64_t kernel_signal_mask(int how, uint64_t mask)
{
	uint64_t earlier = 0;

	kernel_call(SYS_rt_sigprocmask, how, &mask, &earlier, sizeof mask);
	return earlier;
}

/* Also between processes. May return early. */
static inline void kernel_wait(_Atomic uint32_t *word, uint32_t while_value, long microseconds)
{
	struct timespec limit = { microseconds / 1000000, microseconds % 1000000 * 1000 };

	kernel_call(SYS_futex, word, FUTEX_WAIT, while_value, &limit);
}

static inline void kernel_wake(_Atomic uint32_t *word)
{
	kernel_call(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

/* The monotonic clock. libc reads it without entering the kernel, and it cannot fail. */
static inline uint64_t kernel_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
