#include "guest/core/calls.h"

#include "guest/core/checks.h"
#include "guest/core/errors.h"
#include "guest/core/observer.h"
#include "guest/core/settings.h"
#include "guest/core/stack_log.h"
#include "guest/core/stack_wipe.h"

#include <errno.h>

/* NULL if the call is to be passed on. */
static struct thread *enter_heap_call(void)
{
	return unlikely(call_is_allocators_own()) ? NULL : thread_enter();
}

static bool admit_request(struct thread *thread, struct unwound unwound,
                          struct heap_request *request)
{
	request->stack = unwound.stack;
	request->request = thread->next_request;
	request->guard = GUARD_BYTES;
	return likely(is_common_request(thread, unwound)) ||
	       policy_decide(thread, request, unwound.seen);
}

bool prepare_request(struct thread *thread, struct call_site site, struct heap_request *request)
{
	request->type = block_type_at(site);
	return admit_request(thread, thread_stack(thread, site), request);
}

static COLD void fail(struct thread *thread, const struct heap_request *request, bool on_purpose)
{
	policy_note_failure(thread, request, on_purpose);
	errno = ENOMEM;
}

void *call_fail_allocating(struct thread *thread, uint32_t stack, size_t size, enum heap_call call)
{
	fail(thread,
	     &(struct heap_request){ size, thread->next_request, stack, 0, call, BLOCK_NORMAL,
	                             GUARD_BYTES },
	     false);
	thread_leave(thread);
	return NULL;
}

static void *allocate_in_debug_mode(struct thread *thread, const struct heap_request *request)
{
	void *block = heap_allocate_fast(thread->cache, request);

	return block ? block : heap_allocate(thread->cache, request);
}

static void *allocate_in_release_mode(const struct heap_request *request)
{
	void *block = next_allocate(request->size, request->alignment_log2, request->call);

	return block && request->call != CALL_CALLOC ? clear_new_bytes(block, request->size)
	                                             : block;
}

static NOINLINE void *allocate_and_leave(struct thread *thread, struct unwound unwound, size_t size,
                                         unsigned alignment_log2, enum heap_call call,
                                         enum block_type type)
{
	struct heap_request request = {
		.size = size, .alignment_log2 = (uint8_t)alignment_log2, .call = call, .type = type
	};
	bool allowed = admit_request(thread, unwound, &request);
	void *block = NULL;

	if (likely(allowed))
		block = settings.is_debug ? allocate_in_debug_mode(thread, &request)
		                          : allocate_in_release_mode(&request);
	if (likely(block))
		log_allocation(thread, &request, block, settings.is_debug);
	else
		fail(thread, &request, !allowed);
	thread_leave(thread);
	return block;
}

void *call_finish_allocating(struct thread *thread, struct unwound unwound, size_t size,
                             unsigned alignment_log2, enum heap_call call, enum block_type type)
{
	return after_wiping_stack(
		allocate_and_leave(thread, unwound, size, alignment_log2, call, type));
}

void *call_allocate_any(uintptr_t pc, uintptr_t sp, uintptr_t fp, size_t size,
                        unsigned alignment_log2, enum heap_call call)
{
	struct call_site site = { pc, sp, fp };
	struct thread *thread = enter_heap_call();

	if (unlikely(!thread))
		return next_allocate(size, alignment_log2, call);
	return call_finish_allocating(thread, thread_stack(thread, site), size, alignment_log2,
	                              call, block_type_at(site));
}

/* jemalloc and mimalloc have entry points of their own, whose blocks may come to free(). */
static bool is_foreign(const void *pointer)
{
	return !next_allocator.is_glibc && !heap_owns(pointer) && !is_stack_or_static(pointer);
}

static bool free_if_foreign(void *pointer)
{
	bool foreign = is_foreign(pointer);

	if (foreign)
		next_allocator.free(pointer);
	return foreign;
}

static void free_in_debug_mode(struct thread *thread, uint32_t stack, void *pointer,
                               enum heap_call call)
{
	struct heap_block block;

	if (heap_begin_free(pointer, call, stack, &block)) {
		log_write(thread->log, free_entry(&block, call));
		heap_finish_free(thread->cache, (void *)block.address);
	}
}

void call_free_slow(struct thread *thread, struct call_site site, void *pointer,
                    enum heap_call call)
{
	if (is_in_loader(site))
		stack_log_loader_frees(thread, pointer);
	if (!settings.is_debug) {
		free_in_release_mode(thread, pointer, call);
	} else if (!free_if_foreign(pointer)) {
		uint32_t stack = thread_stack(thread, site).stack;

		checks_count_call(stack);
		if (!observer->free || !observer->free(thread, &stack, pointer, call))
			free_in_debug_mode(thread, stack, pointer, call);
	}
}

void call_free_any(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer, struct deletion told)
{
	struct call_site site = { pc, sp, fp };
	struct thread *thread = enter_heap_call();

	if (unlikely(!thread)) {
		if (!heap_owns(pointer))
			next_allocator.free(pointer);
		return;
	}
	if (call_family(told.call) != FAMILY_MALLOC)
		pointer = mismatch_check_deletion(thread, site, pointer, told);
	call_free_slow(thread, site, pointer, told.call);
	thread_leave(thread);
}

/* The old block stays live until its contents are safe, so that a scan at any moment sees them. */
static void *reallocate_in_debug_mode(struct thread *thread, void *pointer,
                                      const struct heap_request *request)
{
	struct heap_block old;
	bool is_block = heap_find_live(pointer, &old);

	old.free_stack = request->stack;
	if (is_block && heap_resize_in_place(&old, request)) {
		log_write_resize(thread->log, free_entry(&old, CALL_REALLOC),
		                 allocation_entry(request, pointer));
		return pointer;
	}
	void *block = allocate_in_debug_mode(thread, request);

	if (!block)
		return NULL;
	if (is_block)
		heap_move_bytes(block, pointer, MIN(old.size, request->size));
	if (heap_begin_free(pointer, CALL_REALLOC, request->stack, &old)) {
		log_write_resize(thread->log, free_entry(&old, CALL_REALLOC),
		                 allocation_entry(request, block));
		heap_finish_free(thread->cache, (void *)old.address);
	} else {
		log_write(thread->log, allocation_entry(request, block));
	}
	return block;
}

static void *reallocate_in_release_mode(struct thread *thread, void *pointer,
                                        const struct heap_request *request)
{
	size_t kept = next_allocator.knows_sizes ? next_allocator.usable_size(pointer) : SIZE_MAX;

	thread->is_in_system_realloc = true;
	if (log_is_threaded())
		log_write(thread->log, address_entry(LOG_RESIZING, pointer, CALL_REALLOC));
	/* The flag is for this thread's own signal handlers. */
	atomic_signal_fence(memory_order_seq_cst);
	char *block = next_allocator.realloc(pointer, request->size);

	if (block) {
		if (request->size > kept)
			clear_new_bytes(block + kept, request->size - kept);
		log_write_resize(thread->log, address_entry(LOG_FREE, pointer, CALL_REALLOC),
		                 allocation_entry(request, block));
	}
	atomic_signal_fence(memory_order_seq_cst);
	thread->is_in_system_realloc = false;
	return block;
}

static void raise_postponed_signal(struct thread *thread)
{
	int number = thread->postponed_signal;

	thread->postponed_signal = 0;
	kernel_raise(number);
}

static NOINLINE void *reallocate(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer,
                                 size_t size)
{
	struct call_site site = { pc, sp, fp };
	struct thread *thread = settings.is_debug && is_foreign(pointer) ? NULL : enter_heap_call();

	if (unlikely(!thread))
		return heap_owns(pointer) ? NULL : next_allocator.realloc(pointer, size);
	heap_prefetch_free(pointer);
	struct heap_request request = { .size = size, .call = CALL_REALLOC };

	thread->resizing = pointer;
	bool allowed = prepare_request(thread, site, &request);
	void *block = NULL;

	thread->resizing = NULL;
	if (likely(allowed))
		block = settings.is_debug ? reallocate_in_debug_mode(thread, pointer, &request)
		                          : reallocate_in_release_mode(thread, pointer, &request);
	if (likely(block))
		thread->next_request++;
	else
		fail(thread, &request, !allowed);
	thread_leave(thread);
	if (unlikely(thread->postponed_signal))
		raise_postponed_signal(thread);
	return block;
}

void *call_reallocate_at(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer, size_t size)
{
	struct call_site site = { pc, sp, fp };

	if (!pointer)
		return call_allocate(site, size, 0, CALL_REALLOC);
	if (size)
		return after_wiping_stack(reallocate(pc, sp, fp, pointer, size));
	call_free(site, pointer, CALL_REALLOC);
	return NULL;
}
