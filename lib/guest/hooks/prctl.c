#include "guest/hooks/prctl.h"

#include "guest/core/thread.h"
#include "guest/scan/proc.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>

static int (*next_prctl)(int, ...);

static long read_through_recorder(const struct proc_file *file, void *buffer, size_t size)
{
	struct read_message request = { file->offset, (uint32_t)MIN(size, (size_t)RING_REPLY_BYTES),
		                        (uint32_t)(file->tid ? file->tid
		                                             : kernel_call(SYS_gettid)) };
	struct log *log = own_thread && !idle_thread ? thread_current()->log : NULL;

	if (!log)
		return -1;
	log_message(log, MESSAGE_READ_PROC, &request, sizeof request, file->name);
	if (!log_sync(log) || log->ring->reply_size > request.size)
		return -1;
	memcpy(buffer, log->ring->reply, log->ring->reply_size);
	return (long)log->ring->reply_size;
}

void sandbox_start(void)
{
	FIND_NEXT(next_prctl, "prctl");
	proc_set_proxy(read_through_recorder, false);
}

/* Either of these comes before a seccomp filter, which may kill a process that opens a file. */
EXPORTED int prctl(int option, ...)
{
	unsigned long values[4];
	va_list rest;

	runtime_start();
	va_start(rest, option);
	for (size_t i = 0; i < COUNT_OF(values); i++)
		values[i] = va_arg(rest, unsigned long);
	va_end(rest);
	if ((option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP) && runtime.session &&
	    !runtime.pid_is_foreign)
		proc_set_proxy(read_through_recorder, true);
	return next_prctl(option, values[0], values[1], values[2], values[3]);
}
