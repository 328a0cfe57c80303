/* All that is known of the kernel. Its calls are made directly, and never disturb errno. */
#pragma once

#include "shared/system/cpu.h"

#include <errno.h>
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

/* Values of the kernel's that glibc's headers may lack. */
#ifndef SYS_faccessat2
#define SYS_faccessat2 439
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#define KERNEL_SS_AUTODISARM (1U << 31)
enum {
	KERNEL_SA_RESTORER = 0x04000000,
	KERNEL_PR_SET_MDWE = 65,         /* forbids new executable memory */
	KERNEL_MREMAP_DONTUNMAP = 4,     /* from Linux 5.7 on */
	KERNEL_MADV_POPULATE_WRITE = 23, /* from 5.14 on */
	KERNEL_DEVICE_ZERO = 0x105,
	/* For madvise. From Linux 6.13 on, these guard pages without splitting their mapping. */
	KERNEL_GUARD_INSTALL = 102,
	KERNEL_GUARD_REMOVE = 103
};

/* Bits of an entry of /proc/PID/pagemap. A guarded page also counts as swapped. */
#define PAGEMAP_PRESENT_OR_SWAPPED ((uint64_t)3 << 62)
#define PAGEMAP_GUARD ((uint64_t)1 << 58)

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

/* Sends the signal to the calling thread. Unlike raise(), it is right in a child of vfork. */
static inline void kernel_raise(int number)
{
	kernel_call(SYS_tgkill, kernel_call(SYS_getpid), kernel_call(SYS_gettid), number);
}

/* rt_sigprocmask reads the new mask before it looks at the operation, so a bad one is a probe. */
static inline bool kernel_page_is_readable(uintptr_t page)
{
	const int no_such_operation = -1;

	return page && kernel_call(SYS_rt_sigprocmask, no_such_operation, page, 0, 8) == -EINVAL;
}

/* Whether the kernel could read all of those bytes for a system call. */
static inline bool kernel_can_read(const void *start, size_t size)
{
	uintptr_t end = (uintptr_t)start + size;

	for (uintptr_t page = (uintptr_t)start & -(uintptr_t)PAGE_BYTES; size && page < end;
	     page += PAGE_BYTES)
		if (!kernel_page_is_readable(page))
			return false;
	return end >= (uintptr_t)start;
}

/* The thread that a per-thread CPU clock measures. */
static inline int kernel_thread_of_clock(clockid_t clock)
{
	return ~(clock >> 3);
}
