/* Allocate, reallocate and free, which every hook comes down to. `site` is the program's call. */
#pragma once

#include "guest/core/mismatch.h"
#include "guest/core/policy.h"
#include "guest/core/settings.h"
#include "guest/loader/linking.h"
#include "guest/loader/next.h"
#include "shared/heap/fast_path.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum {
	/*
	 * In release mode a new block is cleared: the pointers that its last user left behind would
	 * hide leaks that debug mode finds. Above this size it is likely fresh from the kernel.
	 */
	LARGEST_CLEARED_BLOCK = 64 << 10
};

/* The site goes in registers: copying it as a structure would stall on its three stores. */
void *call_allocate_at(uintptr_t pc, uintptr_t sp, uintptr_t fp, size_t size,
                       unsigned alignment_log2, enum heap_call call);
void *call_reallocate_at(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer, size_t size);
void call_free_at(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer, enum heap_call call);
void call_delete_at(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer, struct deletion told);

static ALWAYS_INLINE void *call_allocate(struct call_site site, size_t size,
                                         unsigned alignment_log2, enum heap_call call)
{
	return call_allocate_at(site.pc, site.sp, site.fp, size, alignment_log2, call);
}

static ALWAYS_INLINE void *call_reallocate(struct call_site site, void *pointer, size_t size)
{
	return call_reallocate_at(site.pc, site.sp, site.fp, pointer, size);
}

static ALWAYS_INLINE void call_free(struct call_site site, void *pointer, enum heap_call call)
{
	call_free_at(site.pc, site.sp, site.fp, pointer, call);
}

/* A free, from inside the runtime, that the observer and the option check-every get to see. */
void call_free_slow(struct thread *thread, struct call_site site, void *pointer,
                    enum heap_call call);
/* A free in debug mode that may be of another allocator's block. True if it was. */
bool call_free_if_foreign(void *pointer);

static ALWAYS_INLINE bool is_called_from(struct call_site site, const struct range *code)
{
	return site.pc - code->start < code->end - code->start;
}

static ALWAYS_INLINE bool is_in_loader(struct call_site site)
{
	return is_called_from(site, &linking.loader);
}

/*
 * NULL if the call is to be passed on. In release mode another allocator may call malloc from
 * inside its own functions, and those calls are not logged. glibc's never does.
 */
static ALWAYS_INLINE struct thread *enter_heap_call(void)
{
	if (unlikely(!idle_thread) && own_thread && !settings.is_debug && !next_allocator.is_glibc)
		return NULL;
	return thread_enter();
}

static ALWAYS_INLINE void *next_allocate(size_t size, unsigned alignment_log2, enum heap_call call)
{
	if (alignment_log2)
		return next_allocate_aligned(size, alignment_log2);
	return call == CALL_CALLOC ? next_allocator.calloc(size, 1) : next_allocator.malloc(size);
}

/* Rare paths are handed a copy, so that the request itself can stay in registers. */
#define COPY_OF(request) ((struct heap_request[]){ *(request) })

/* Fills in the stack, the number and the guard. False if the request is to fail. */
static ALWAYS_INLINE bool prepare_request(struct thread *thread, struct call_site site,
                                          struct heap_request *request)
{
	struct unwound unwound = thread_stack(thread, site);

	request->stack = unwound.stack;
	request->request = thread->next_request;
	request->guard = GUARD_BYTES;
	/* The loader keeps its blocks, such as a thread's TLS, where no scan can follow. */
	request->type = is_in_loader(site) || policy_leak_checks_off ? BLOCK_IGNORE : BLOCK_NORMAL;
	if (likely(request->request < thread->next_slow_request &&
	           unwound.seen > SLOW_REQUESTS_PER_STACK))
		return true;
	struct heap_request *copy = COPY_OF(request);
	bool allowed = policy_decide(thread, copy, unwound.seen);

	*request = *copy;
	return allowed;
}

static ALWAYS_INLINE struct log_entry allocation_entry(const struct heap_request *request,
                                                       const void *block)
{
	return log_entry(LOG_TAG(LOG_ALLOC, request->call, request->alignment_log2) |
	                         (request->type == BLOCK_IGNORE ? LOG_IS_ROOT : 0),
	                 (uintptr_t)block, request->size, request->request, request->stack);
}

static ALWAYS_INLINE struct log_entry free_entry(const struct heap_block *block,
                                                 enum heap_call call)
{
	return log_entry(LOG_TAG(LOG_FREE, call, 0), block->address, block->size, block->request,
	                 block->free_stack);
}

static ALWAYS_INLINE struct log_entry address_entry(enum log_kind kind, const void *pointer,
                                                    enum heap_call call)
{
	return log_entry(LOG_TAG(kind, call, 0), LOG_VALUE((uintptr_t)pointer), 0, 0, 0);
}

static ALWAYS_INLINE void clear_new_bytes(void *start, size_t size)
{
	size = size <= LARGEST_CLEARED_BLOCK ? size : SMALLEST_PAGE_BYTES;
	/* Knowing the bound, gcc would inline a slow string instruction. */
	__asm__("" : "+r"(size));
	memset(start, 0, size);
}

static ALWAYS_INLINE void *allocate_for(struct thread *thread, const struct heap_request *request)
{
	void *block;

	if (settings.is_debug) {
		block = heap_allocate_fast(thread->cache, request);
		return likely(block) ? block : heap_allocate(thread->cache, COPY_OF(request));
	}
	block = next_allocate(request->size, request->alignment_log2, request->call);
	if (likely(block) && request->call != CALL_CALLOC)
		clear_new_bytes(block, request->size);
	return block;
}

static ALWAYS_INLINE void *allocate_inline(struct call_site site, size_t size,
                                           unsigned alignment_log2, enum heap_call call)
{
	struct thread *thread = enter_heap_call();

	if (unlikely(!thread))
		return next_allocate(size, alignment_log2, call);
	struct heap_request request = { .size = size,
		                        .alignment_log2 = (uint8_t)alignment_log2,
		                        .call = call };
	bool allowed = prepare_request(thread, site, &request);
	void *block = likely(allowed) ? allocate_for(thread, &request) : NULL;

	if (likely(block)) {
		thread->next_request++;
		log_write_after(thread->log, allocation_entry(&request, block),
		                log_is_threaded() &&
		                        (!settings.is_debug ||
		                         heap_allocation_crossed_threads(thread->cache)));
	} else {
		policy_note_failure(thread, COPY_OF(&request), !allowed);
		errno = ENOMEM;
	}
	thread_leave(thread);
	return block;
}

void free_in_debug_mode(struct thread *thread, uint32_t stack, void *pointer, enum heap_call call);

/* The alignment of a block that has a special one is looked at on the slow path. */
static ALWAYS_INLINE bool is_plainly_as_told(struct slot_ref slot, const struct deletion *told)
{
	return slot.span && !told->alignment_log2 &&
	       (told->size == slot.span->slot_size - slot.header->slack ||
	        told->size == SIZE_UNTOLD);
}

static ALWAYS_INLINE void free_fast(struct thread *thread, struct call_site site, void *pointer,
                                    enum heap_call call, const struct deletion *told)
{
	struct slot_ref slot = heap_prefetch_free(pointer);
	uint32_t stack = thread_stack(thread, site).stack;
	struct heap_block block;

	if (unlikely((told && !is_plainly_as_told(slot, told)) ||
	             !heap_begin_free_fast(slot, pointer, call, stack, &block))) {
		if (told)
			pointer = mismatch_check_deletion(thread, site, pointer, *told);
		free_in_debug_mode(thread, stack, pointer, call);
		return;
	}
	log_write_after(thread->log, free_entry(&block, call),
	                log_is_threaded() && heap_free_crossed_threads(thread->cache, &block));
	heap_finish_free_fast(thread->cache, slot, pointer);
}

static ALWAYS_INLINE void free_in_release_mode(struct thread *thread, void *pointer,
                                               enum heap_call call)
{
	/* Log first: once released, this address may be another thread's. */
	log_write(thread->log, address_entry(LOG_FREE, pointer, call));
	next_allocator.free(pointer);
}

/* `told` is NULL but for an operator delete. */
static ALWAYS_INLINE void free_inline(struct call_site site, void *pointer, enum heap_call call,
                                      const struct deletion *told)
{
	if (!pointer)
		return;
	struct thread *thread = enter_heap_call();

	if (unlikely(!thread)) {
		if (!heap_owns(pointer))
			next_allocator.free(pointer);
		return;
	}
	if (unlikely(is_called_from(site, &policy_slow_free_callers))) {
		if (told)
			pointer = mismatch_check_deletion(thread, site, pointer, *told);
		call_free_slow(thread, site, pointer, call);
	} else if (!settings.is_debug) {
		free_in_release_mode(thread, pointer, call);
	} else if (likely(next_allocator.is_glibc) || !call_free_if_foreign(pointer)) {
		free_fast(thread, site, pointer, call, told);
	}
	thread_leave(thread);
}
