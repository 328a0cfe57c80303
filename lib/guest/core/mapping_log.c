#include "guest/core/mapping_log.h"

#include "guest/core/calls.h"
#include "guest/loader/dynamic.h"

static _Atomic bool has_logged;

static bool is_allocators_call(struct call_site site)
{
	return call_is_allocators_own() ||
	       (!next_allocator.is_glibc && next_allocator.module &&
	        dynamic_module_of((const void *)site.pc) == next_allocator.module);
}

bool mapping_log_wants(struct call_site site, enum mapping_step step)
{
	/* A thread of a bare clone has its creator's thread-local data, and so that one's context.
	 */
	return settings.is_active && recording.session && (step == MAPPING_MADE || has_logged) &&
	       !is_allocators_call(site) && kernel_call(SYS_gettid) == glibc_thread_id();
}

void mapping_log(struct call_site site, enum mapping_step step, const void *start, size_t size)
{
	struct thread *thread = thread_enter();

	if (!thread)
		return;
	has_logged = true;
	struct mapping_message message = { (uintptr_t)start, ROUND_UP(size, PAGE_BYTES),
		                           thread_stack(thread, site).stack, step };

	log_message(thread->log, MESSAGE_MAPPING, &message, sizeof message, NULL);
	thread_leave(thread);
}
