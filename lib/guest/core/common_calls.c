/*
 * The common case of each call, as one short function for each mode. Anything rare leaves by a tail
 * call into calls.c, so that these keep their values in registers.
 */
#include "guest/core/calls.h"
#include "guest/core/stack_wipe.h"

enum {
	/* For a bigger one glibc leaves addresses on the stack, which calls.c wipes. */
	LARGEST_COMMON_BLOCK = 1024,
	OWN_FRAME_BYTES = 192
};

DEFINE_STACK_WIPER(after_wiping_frame, OWN_FRAME_BYTES)
DEFINE_STACK_WIPER(after_wiping_malloc_frames, CPU_MALLOC_STACK_BYTES)

/* NULL unless the thread is outside the runtime, and the block may be reported as a leak. */
static ALWAYS_INLINE struct thread *enter_to_allocate(struct call_site site)
{
	return likely(block_type_at(site) == BLOCK_NORMAL) ? thread_enter_if_idle() : NULL;
}

static ALWAYS_INLINE struct heap_request common_request(const struct thread *thread, uint32_t stack,
                                                        size_t size, enum heap_call call)
{
	return (struct heap_request){ size, thread->next_request, stack,      0,
		                      call, BLOCK_NORMAL,         GUARD_BYTES };
}

void *call_allocate_debug(uintptr_t pc, uintptr_t sp, uintptr_t fp, size_t size,
                          enum heap_call call)
{
	struct call_site site = { pc, sp, fp };
	struct thread *thread = enter_to_allocate(site);

	if (unlikely(!thread))
		return call_allocate_any(pc, sp, fp, size, 0, call);
	struct unwound unwound = thread_stack(thread, site);
	struct heap_request request = common_request(thread, unwound.stack, size, call);
	void *block = likely(is_common_request(thread, unwound))
	                      ? heap_allocate_fast(thread->cache, &request)
	                      : NULL;

	if (unlikely(!block))
		return call_finish_allocating(thread, unwound, size, 0, call, BLOCK_NORMAL);
	log_allocation(thread, &request, block, true);
	thread_leave_own(thread);
	return after_wiping_frame(block);
}

void *call_allocate_release(uintptr_t pc, uintptr_t sp, uintptr_t fp, size_t size,
                            enum heap_call call)
{
	struct call_site site = { pc, sp, fp };
	struct thread *thread = enter_to_allocate(site);

	if (unlikely(!thread))
		return call_allocate_any(pc, sp, fp, size, 0, call);
	struct unwound unwound = thread_stack(thread, site);

	if (unlikely(!is_common_request(thread, unwound) || size > LARGEST_COMMON_BLOCK))
		return call_finish_allocating(thread, unwound, size, 0, call, BLOCK_NORMAL);
	void *block = next_allocate(size, 0, call);
	struct heap_request request = common_request(thread, unwound.stack, size, call);

	if (unlikely(!block))
		return call_fail_allocating(thread, unwound.stack, size, call);
	log_allocation(thread, &request, block, false);
	thread_leave_own(thread);
	return after_wiping_malloc_frames(call == CALL_CALLOC ? block
	                                                      : clear_new_bytes(block, size));
}

static ALWAYS_INLINE struct thread *enter_to_free(struct call_site site)
{
	return unlikely(is_called_from(site, &policy_slow_free_callers)) ? NULL
	                                                                 : thread_enter_if_idle();
}

void call_free_debug(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer, enum heap_call call,
                     size_t told_size)
{
	struct call_site site = { pc, sp, fp };
	struct slot_ref slot = heap_prefetch_free(pointer);
	struct thread *thread = likely(slot.span) ? enter_to_free(site) : NULL;
	struct heap_block block;

	if (unlikely(!thread)) {
		call_free_any(pc, sp, fp, pointer, (struct deletion){ told_size, call, 0 });
		return;
	}
	uint32_t stack = thread_stack(thread, site).stack;

	if (unlikely((told_size != SIZE_UNTOLD &&
	              told_size != slot.span->slot_size - slot.header->slack) ||
	             !heap_begin_free_fast(slot, pointer, call, stack, &block))) {
		thread_leave_own(thread);
		call_free_any(pc, sp, fp, pointer, (struct deletion){ told_size, call, 0 });
		return;
	}
	log_write_after(thread->log, free_entry(&block, call),
	                log_is_threaded() && heap_free_crossed_threads(thread->cache, &block));
	heap_finish_free_fast(thread->cache, slot, pointer);
	thread_leave_own(thread);
}

void call_free_release(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer, enum heap_call call,
                       size_t told_size)
{
	struct thread *thread = enter_to_free((struct call_site){ pc, sp, fp });

	if (unlikely(!thread)) {
		call_free_any(pc, sp, fp, pointer, (struct deletion){ told_size, call, 0 });
		return;
	}
	free_in_release_mode(thread, pointer, call);
	thread_leave_own(thread);
}
