#include "guest/core/proc_proxy.h"

#include "guest/core/recording.h"
#include "guest/core/thread.h"
#include "guest/scan/proc.h"

#include <string.h>
#include <sys/param.h>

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

void proc_proxy_start(void)
{
	proc_set_proxy(read_through_recorder, false);
}

void proc_proxy_prefer(void)
{
	if (recording.session && !recording.pid_is_foreign)
		proc_set_proxy(read_through_recorder, true);
}
