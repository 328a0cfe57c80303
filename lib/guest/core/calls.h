/* Allocate, reallocate and free, which every hook comes down to. `site` is the program's call. */
#pragma once

#include "guest/core/mismatch.h"
#include "guest/core/policy.h"
#include "guest/core/settings.h"
#include "guest/loader/linking.h"
#include "guest/loader/next.h"
#include "shared/heap/fast_path.h"

#include <string.h>
#include <sys/param.h>

enum {
	/*
	 * In release mode a new block is cleared: the pointers that its last user left behind would
	 * hide leaks that debug mode finds. Above this size it is likely fresh from the kernel.
	 */
	LARGEST_CLEARED_BLOCK = 64 << 10
};

/*
 * The site goes in registers: copying it as a structure would stall on its three stores. Those that
 * name a mode are the common case, and fall back on those for any case.
 */
void *call_allocate_debug(uintptr_t pc, uintptr_t sp, uintptr_t fp, size_t size,
                          enum heap_call call);
void *call_allocate_release(uintptr_t pc, uintptr_t sp, uintptr_t fp, size_t size,
                            enum heap_call call);
void *call_allocate_any(uintptr_t pc, uintptr_t sp, uintptr_t fp, size_t size,
                        unsigned alignment_log2, enum heap_call call);
void *call_reallocate_at(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer, size_t size);
void call_free_debug(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer, enum heap_call call,
                     size_t told_size);
void call_free_release(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer, enum heap_call call,
                       size_t told_size);
void call_free_any(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer, struct deletion told);

/* These two end a call that has entered the runtime. */
void *call_finish_allocating(struct thread *thread, struct unwound unwound, size_t size,
                             unsigned alignment_log2, enum heap_call call, enum block_type type);
void *call_fail_allocating(struct thread *thread, uint32_t stack, size_t size, enum heap_call call);

static ALWAYS_INLINE void *call_allocate(struct call_site site, size_t size,
                                         unsigned alignment_log2, enum heap_call call)
{
	if (alignment_log2)
		return call_allocate_any(site.pc, site.sp, site.fp, size, alignment_log2, call);
	return settings.is_debug ? call_allocate_debug(site.pc, site.sp, site.fp, size, call)
	                         : call_allocate_release(site.pc, site.sp, site.fp, size, call);
}

static ALWAYS_INLINE void *call_reallocate(struct call_site site, void *pointer, size_t size)
{
	return call_reallocate_at(site.pc, site.sp, site.fp, pointer, size);
}

static ALWAYS_INLINE void call_delete(struct call_site site, void *pointer, struct deletion told)
{
	if (!pointer)
		return;
	if (told.alignment_log2)
		call_free_any(site.pc, site.sp, site.fp, pointer, told);
	else if (settings.is_debug)
		call_free_debug(site.pc, site.sp, site.fp, pointer, told.call, told.size);
	else
		call_free_release(site.pc, site.sp, site.fp, pointer, told.call, told.size);
}

static ALWAYS_INLINE void call_free(struct call_site site, void *pointer, enum heap_call call)
{
	call_delete(site, pointer, (struct deletion){ SIZE_UNTOLD, call, 0 });
}

/*
 * In release mode another allocator may call malloc or mmap from inside its own functions, and
 * those calls are not logged. glibc's never does.
 */
static ALWAYS_INLINE bool call_is_allocators_own(void)
{
	return !idle_thread && own_thread && !settings.is_debug && !next_allocator.is_glibc;
}

/* A free, from inside the runtime, that the observer and the option check-every get to see. */
void call_free_slow(struct thread *thread, struct call_site site, void *pointer,
                    enum heap_call call);
/* Fills in the stack, the number, the type and the guard. False if the request is to fail. */
bool prepare_request(struct thread *thread, struct call_site site, struct heap_request *request);

static ALWAYS_INLINE bool is_called_from(struct call_site site, const struct range *code)
{
	return site.pc - code->start < code->end - code->start;
}

static ALWAYS_INLINE bool is_in_loader(struct call_site site)
{
	return is_called_from(site, &linking.loader);
}

/* The loader keeps its blocks, such as a thread's TLS, where no scan can follow. */
static ALWAYS_INLINE enum block_type block_type_at(struct call_site site)
{
	return is_in_loader(site) || policy_leak_checks_off ? BLOCK_IGNORE : BLOCK_NORMAL;
}

/* Whether the next request can do without policy_decide(). */
static ALWAYS_INLINE bool is_common_request(const struct thread *thread, struct unwound unwound)
{
	return thread->next_request < thread->next_slow_request &&
	       unwound.seen > SLOW_REQUESTS_PER_STACK;
}

static ALWAYS_INLINE void *next_allocate(size_t size, unsigned alignment_log2, enum heap_call call)
{
	if (alignment_log2)
		return next_allocate_aligned(size, alignment_log2);
	return call == CALL_CALLOC ? next_allocator.calloc(size, 1) : next_allocator.malloc(size);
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

static ALWAYS_INLINE void *clear_new_bytes(void *start, size_t size)
{
	size = size <= LARGEST_CLEARED_BLOCK ? size : SMALLEST_PAGE_BYTES;
	/* Knowing the bound, gcc would inline a slow string instruction. */
	__asm__("" : "+r"(size));
	return memset(start, 0, size);
}

static ALWAYS_INLINE void log_allocation(struct thread *thread, const struct heap_request *request,
                                         const void *block, bool is_debug)
{
	thread->next_request++;
	log_write_after(thread->log, allocation_entry(request, block),
	                log_is_threaded() &&
	                        (!is_debug || heap_allocation_crossed_threads(thread->cache)));
}

static ALWAYS_INLINE void free_in_release_mode(struct thread *thread, void *pointer,
                                               enum heap_call call)
{
	/* The allocator is about to need these, and a stamp keeps the processor from running ahead.
	 */
	cpu_prefetch_for_write((const size_t *)pointer - 1);
	cpu_prefetch_for_write(pointer);
	/* Log first: once released, this address may be another thread's. */
	log_write(thread->log, address_entry(LOG_FREE, pointer, call));
	next_allocator.free(pointer);
}
