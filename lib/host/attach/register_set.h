/* ptrace's sets of registers, which ELF's note types name. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/uio.h>

/* How many bytes it has read; 0 on failure. */
static inline size_t register_set_read(pid_t tid, long type, void *registers, size_t size)
{
	struct iovec buffer = { registers, size };

	return ptrace(PTRACE_GETREGSET, tid, type, &buffer) == 0 ? buffer.iov_len : 0;
}

static inline bool register_set_write(pid_t tid, long type, const void *registers, size_t size)
{
	return ptrace(PTRACE_SETREGSET, tid, type, &(struct iovec){ (void *)registers, size }) == 0;
}
