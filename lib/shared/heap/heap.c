#include "shared/heap/heap.h"

#include "shared/heap/damage.h"
#include "shared/heap/fast_path.h"
#include "shared/heap/huge.h"
#include "shared/heap/page_guards.h"
#include "shared/system/kernel.h"

enum {
	/* Filling commits memory. Past this much in big blocks outside the caches, only their first
	 * page is filled. */
	MAX_BIG_FILLED = 16 << 20,
	/* From here, filling a block costs more than mapping a fresh one. */
	SMALLEST_SAMPLED = 256 << 10,
	/* From here a block that keeps growing may stay put; always moving would be quadratic. */
	SMALLEST_RESIZED_IN_PLACE = 32 << 10
};

static _Atomic uint64_t big_bytes;

void heap_start(const struct heap_options *options, heap_error_handler *handler)
{
	quarantine_start(options->quarantine_bytes);
	for (size_t size = 0; size <= LARGEST_SMALL_BLOCK; size += 8)
		heap_settings.small_classes[size / 8] = (uint8_t)class_of(size + gap_after(size));
	heap_settings.fill = REPEATED(options->fill);
	damage_set_handler(handler);
}

static void write_guards(struct extent extent)
{
	memset(extent.front, GUARD_BYTE, (size_t)(extent.start - extent.front));
	memset(extent.end, GUARD_BYTE, (size_t)(extent.rear_end - extent.end));
}

static uint64_t big_share(const struct span *span, uint64_t size)
{
	return span->kind != SPAN_SLOTS && size > LARGEST_ALWAYS_CACHED / 2 ? size : 0;
}

/* Counts a block's change of size. Returns whether that leaves it beyond the budget. */
static bool count_big_bytes(const struct span *span, uint64_t old_size, uint64_t size)
{
	uint64_t change = big_share(span, size) - big_share(span, old_size);

	return change && atomic_fetch_add(&big_bytes, change) + change > MAX_BIG_FILLED;
}

/* Writes the guards, and fills the bytes that the block has gained. */
static void fill_new(struct span *span, struct extent extent, size_t old_size, uint8_t fill)
{
	bool over_budget = count_big_bytes(span, old_size, (uint64_t)(extent.end - extent.start));
	char *start = extent.start + old_size;
	char *end = extent.end;

	if (!fill || over_budget ||
	    (span->kind == SPAN_HUGE && huge_fill_is_wasted(span->size_class)))
		end = MIN(end, MAX(span->zero_from, fill ? start + PAGE_BYTES : start));
	if (start < end)
		memset(start, fill, (size_t)(end - start));
	write_guards(extent);
	if (span->zero_from < extent.rear_end)
		span->zero_from = extent.rear_end;
}

/* Sets the size where the header's 16 bits cannot. Returns the slack. */
static size_t slack_for(struct span *span, size_t size)
{
	if (span->slot_count == 1)
		span->size_base = size;
	return span->size_base - size;
}

static void *place_block(struct span *span, uint32_t slot, const struct heap_request *request)
{
	bool realigned = request->alignment_log2 > MIN_ALIGNMENT_LOG2;

	if (span->kind == SPAN_SLOTS) {
		damage_check(span, slot, MOMENT_REUSE, request->stack, CALL_FREE);
		if (state_of(&span->headers[slot]) != STATE_UNUSED)
			set_state(&span->headers[slot], STATE_CHANGING);
	}
	write_header(&span->headers[slot], request, slack_for(span, request->size),
	             realigned ? request->alignment_log2 : 0);
	struct extent extent = extent_of(span, slot);

	fill_new(span, extent, 0, (uint8_t)fill_for(request));
	set_state(&span->headers[slot], STATE_LIVE);
	return extent.start;
}

static void *try_any_block(struct heap_cache *cache, const struct heap_request *request)
{
	size_t padding = request->alignment_log2 > MIN_ALIGNMENT_LOG2
	                         ? ((size_t)1 << request->alignment_log2) - 16
	                         : 0;
	size_t bytes = request->size + padding + gap_after(request->size + padding);
	struct span *span = request->guard == GUARD_BYTES ? NULL : page_guards_create_span(request);

	if (span)
		return place_block(span, 1, request);
	/* Much padding would not fit a header's slack, and so needs a span of its own. */
	if (padding > UINT16_MAX / 2)
		bytes = MAX(bytes, (size_t)LARGEST_SHARED + 1);
	if (bytes > LARGEST_SLOT) {
		cache_trim(cache, bytes);
		span = huge_span(request);
		return span ? place_block(span, 1, request) : NULL;
	}
	unsigned size_class = class_of(bytes);
	struct ready_slots *ready = &cache->ready[size_class];

	/* A realloc would read the untouched pages, which costs more than filling them. */
	if ((request->call != CALL_REALLOC && huge_fill_is_wasted(size_class)) ||
	    (!ready->bits && !cache_refill(cache, size_class))) {
		span = bytes > LARGEST_ALWAYS_CACHED ? huge_span_of_class(size_class) : NULL;
		return span ? place_block(span, 1, request) : NULL;
	}
	void *block = heap_allocate_fast(cache, request);

	return block ? block
	             : place_block(cache->spans[size_class].current, take_slot(ready), request);
}

static void *try_borrowing(struct heap_cache *cache, const struct heap_request *request)
{
	struct heap_cache *borrowed = cache_borrow(cache);

	if (!borrowed)
		return NULL;
	void *block = try_any_block(borrowed, request);

	cache_give_back(borrowed);
	return block;
}

void heap_unmap_unused(struct heap_cache *cache)
{
	page_guards_unmap_freed();
	quarantine_drain(cache);
	struct heap_cache *borrowed = cache_borrow(cache);

	if (!borrowed)
		return;
	cache_trim_all(borrowed);
	cache_give_back(borrowed);
}

void *heap_allocate(struct heap_cache *cache, const struct heap_request *request)
{
	if (request->size > MAX_BLOCK_SIZE || request->alignment_log2 >= ADDRESS_BITS - 1)
		return NULL;
	cache->took_shared_memory = true;
	void *block = try_borrowing(cache, request);

	if (block)
		return block;
	heap_unmap_unused(cache);
	return try_borrowing(cache, request);
}

static COLD bool reject_free(void *pointer, enum heap_call call, uint32_t stack)
{
	struct heap_error error = { .kind = ERROR_INVALID_FREE,
		                    .address = (uintptr_t)pointer,
		                    .detected_stack = stack,
		                    .region = heap_owns(pointer) ? REGION_HEAP : REGION_UNKNOWN };
	struct heap_block block;

	if (heap_find(pointer, &block)) {
		struct span *span = span_of(pointer);
		bool at_start = block.address == (uintptr_t)pointer;

		error = error_about(span, slot_of(span, (void *)block.address),
		                    at_start ? ERROR_DOUBLE_FREE : ERROR_INVALID_FREE, MOMENT_FREE,
		                    stack);
		error.offset = (int64_t)((uintptr_t)pointer - block.address);
	}
	error.released_by = call;
	heap_report(&error);
	return false;
}

static COLD void report_mismatch(struct span *span, uint32_t slot, enum heap_call call,
                                 uint32_t stack, int64_t offset)
{
	struct heap_error error =
		error_about(span, slot, ERROR_MISMATCHED_FREE, MOMENT_FREE, stack);

	error.released_by = call;
	error.offset = offset;
	heap_report(&error);
}

/*
 * new[] puts the element count before objects that have destructors. So delete or free of such an
 * array is given a pointer just inside the block, and delete[] of one object a pointer just before.
 */
static void *block_behind_cookie(char *pointer, enum heap_call call)
{
	struct heap_block block;

	if (call == CALL_DELETE_ARRAY)
		return heap_find_live(pointer + sizeof(size_t), &block) &&
		                       call_family(block.call) != FAMILY_NEW_ARRAY
		               ? (void *)block.address
		               : NULL;
	if (!heap_find(pointer, &block) || !block.is_live ||
	    call_family(block.call) != FAMILY_NEW_ARRAY)
		return NULL;
	size_t cookie = (uintptr_t)pointer - block.address;

	if ((cookie != sizeof(size_t) && cookie != 2 * sizeof(size_t)) || cookie >= block.size)
		return NULL;
	size_t count = ((const size_t *)pointer)[-1];

	return count && (block.size - cookie) % count == 0 ? (void *)block.address : NULL;
}

void heap_note_protection(const void *page)
{
	struct span *span = span_of(page);

	if (span)
		span->was_protected = true;
}

static void undo_protection(struct extent extent)
{
	uintptr_t start = ROUND_UP((uintptr_t)extent.start, PAGE_BYTES);

	if (start < (uintptr_t)extent.end)
		kernel_call(SYS_mprotect, start, (uintptr_t)extent.end - start,
		            PROT_READ | PROT_WRITE);
}

bool heap_begin_free(void *pointer, enum heap_call call, uint32_t stack, struct heap_block *block)
{
	struct slot_ref ref = heap_prefetch_free(pointer);
	char *start = pointer;

	if (heap_begin_free_fast(ref, pointer, call, stack, block))
		return true;
	if (!heap_find_live(pointer, block))
		start = block_behind_cookie(pointer, call);
	if (!start)
		return reject_free(pointer, call, stack);
	struct span *span = span_of(start);
	uint32_t slot = slot_of(span, start);

	if (span->was_protected)
		undo_protection(extent_of(span, slot));
	if (call_family(span->headers[slot].is.call) != call_family(call))
		report_mismatch(span, slot, call, stack, (char *)pointer - start);
	damage_check(span, slot, MOMENT_FREE, stack, call);
	if (!claim(&span->headers[slot]))
		return reject_free(pointer, call, stack);
	span->headers[slot].free_stack = stack;
	*block = block_at(span, slot, start);
	count_big_bytes(span, block->size, 0);
	return true;
}

static void fill_freed(struct span *span, uint32_t slot)
{
	struct extent extent = extent_of(span, slot);

	write_guards(extent);
	memset(extent.start, FREED_BYTE, (size_t)(extent.end - extent.start));
}

/* Filling pages that are in memory anyway is cheaper than protecting them, and keeps them. */
static void cache_if_well_used(struct heap_cache *cache, struct span *span)
{
	struct heap_cache *borrowed = huge_is_well_used(span) ? cache_borrow(cache) : NULL;

	if (borrowed) {
		cache_take_over(borrowed, span);
		cache_give_back(borrowed);
	}
}

void heap_finish_free(struct heap_cache *cache, void *pointer)
{
	struct span *span = span_of(pointer);
	uint32_t slot = slot_of(span, pointer);
	struct slot_ref ref = { span, &span->headers[slot], slot };

	if (span->is_small && !ref.header->is.alignment_log2 && !ref.header->reported_parts) {
		heap_finish_free_fast(cache, ref, pointer);
		return;
	}
	if (span->kind != SPAN_GUARDED && span->size_base > SMALLEST_SAMPLED)
		huge_note_use(span);
	if (unlikely(span->kind == SPAN_HUGE && span->size_class))
		cache_if_well_used(cache, span);
	if (unlikely(span->kind != SPAN_SLOTS)) {
		page_guards_protect_freed(span);
		return;
	}
	fill_freed(span, slot);
	enter_quarantine(cache, ref, quarantine_weight(span, span->size_base - ref.header->slack));
}

bool heap_keep_freed(void *pointer)
{
	struct span *span = span_of(pointer);
	uint32_t slot = slot_of(span, pointer);

	if (!span->size_class)
		return false;
	span->kind = SPAN_SLOTS;
	fill_freed(span, slot);
	span->headers[slot].reported_parts = 0;
	set_state(&span->headers[slot], STATE_FREED);
	return true;
}

static bool may_resize_in_place(const struct span *span, const struct heap_block *block,
                                const struct heap_request *request)
{
	size_t room = (size_t)(slot_start(span, slot_of(span, (void *)block->address)) +
	                       span->slot_size - gap_after(request->size) - (char *)block->address);

	return block->call == CALL_REALLOC && block->size >= SMALLEST_RESIZED_IN_PLACE &&
	       span->kind != SPAN_GUARDED && request->guard == GUARD_BYTES &&
	       request->size <= room && request->size >= room - room / 4;
}

bool heap_resize_in_place(const struct heap_block *block, const struct heap_request *request)
{
	struct span *span = span_of((void *)block->address);

	if (!may_resize_in_place(span, block, request))
		return false;
	uint32_t slot = slot_of(span, (void *)block->address);
	struct header *header = &span->headers[slot];

	damage_check(span, slot, MOMENT_FREE, request->stack, CALL_REALLOC);
	/* No check may meet the guards half moved, and no scan may miss the block. */
	header->reported_parts = ALL_PARTS;
	atomic_thread_fence(memory_order_release);
	header->is.request = request->request;
	atomic_thread_fence(memory_order_release);
	header->stack = request->stack;
	header->slack = (uint16_t)slack_for(span, request->size);
	fill_new(span, extent_of(span, slot), block->size, (uint8_t)heap_settings.fill);
	atomic_thread_fence(memory_order_release);
	header->reported_parts = 0;
	return true;
}
