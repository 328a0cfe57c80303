/*
 * Whether a recorder is attached to this process. The hooks stay for good, since a thread may be
 * inside one at any time, and pass each call on while there is none.
 */
#pragma once

#include "guest/core/thread.h"
#include "shared/session/attach_request.h"

/* The number of the attachment that is being recorded, as in `recording.attachments`; or 0. */
extern _Atomic uint32_t attachment_under_way;

bool attachment_join_thread(uint32_t attachment);

/* Whether the calling thread is to log its call. If so, its log leads to the present recorder. */
static ALWAYS_INLINE bool attachment_wants_call(void)
{
	uint32_t attachment = atomic_load_explicit(&attachment_under_way, memory_order_acquire);
	const struct thread *thread = idle_thread;

	return attachment &&
	       (likely(thread && thread->log->ring && thread->log->attachment == attachment) ||
	        attachment_join_thread(attachment));
}

/* Once, as the library is loaded. */
void attachment_start(void);
/* The recorder makes one of the program's threads call this. */
EXPORTED void heaptrace_attach(struct attach_request *request);
