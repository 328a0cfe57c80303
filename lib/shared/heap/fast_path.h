/*
 * The common case of heap.h's calls, for a caller to inline: a small, undamaged block. Each
 * declines anything else, having changed nothing; the calls in heap.h then do the work.
 */
#pragma once

#include "shared/heap/quarantine.h"
#include "shared/heap/small_fill.h"

static ALWAYS_INLINE uint64_t fill_for(const struct heap_request *request)
{
	return request->call == CALL_CALLOC ? 0 : heap_settings.fill;
}

/* Leaves the block as STATE_CHANGING. */
static ALWAYS_INLINE void write_header(struct header *header, const struct heap_request *request,
                                       size_t slack, unsigned alignment_log2)
{
	invariant(state_of(header) != STATE_LIVE);
	set_state(header, STATE_CHANGING);
	union {
		struct block_identity is;
		uint64_t word;
	} identity = { .word = 0 };

	identity.is = (struct block_identity){ request->request, request->call, request->type,
		                               alignment_log2, 0 };
	/* Or gcc would read the old value, and store the fields in parts. */
	__asm__("" : "+r"(identity.word));
	header->is = identity.is;
	header->stack = request->stack;
	header->free_stack = 0;
	header->slack = (uint16_t)slack;
	header->reported_parts = 0;
}

static ALWAYS_INLINE uint32_t take_slot(struct ready_slots *ready)
{
	uint32_t slot = ready->first_slot + (uint32_t)__builtin_ctzll(ready->bits);

	invariant(ready->bits);
	ready->bits &= ready->bits - 1;
	return slot;
}

/*
 * A slot comes out of quarantine cold, or from another core, so it is fetched three calls ahead.
 * Near the end of the ready slots, that is a guess.
 */
static ALWAYS_INLINE void prefetch_slot_ahead(const struct ready_slots *ready, unsigned index,
                                              size_t slot_size)
{
	uint64_t later = ready->bits & (ready->bits - 1);

	later &= later - 1;
	size_t ahead = later ? (size_t)__builtin_ctzll(later) : index + 3;
	const char *start = ready->start + ahead * slot_size;
	const struct header *header = &ready->headers[ready->first_slot + ahead];

	cpu_prefetch_for_write(&header->state);
	cpu_prefetch_for_write(header);
	cpu_prefetch_for_write(start - SMALL_FRONT_GUARD);
	cpu_prefetch_for_write(start + slot_size / 4);
	cpu_prefetch_for_write(start + slot_size / 4 * 2);
	cpu_prefetch_for_write(start + slot_size / 4 * 3);
	cpu_prefetch_for_write(start + slot_size - MIN_GAP);
}

/* Whether all guard bytes are in place, and the freed bytes of the slot's last block untouched. */
static ALWAYS_INLINE bool is_fit_for_reuse(const struct header *header, struct small_block block)
{
	if (state_of(header) == STATE_UNUSED)
		return rest_is_intact(block, splat(0));
	block.size = block.slot_size - header->slack;
	return likely(!header->is.alignment_log2) && small_fill_is_intact(block);
}

static ALWAYS_INLINE void *heap_allocate_fast(struct heap_cache *cache,
                                              const struct heap_request *request)
{
	if (unlikely(request->size > LARGEST_SMALL_BLOCK ||
	             request->alignment_log2 > MIN_ALIGNMENT_LOG2 || request->guard != GUARD_BYTES))
		return NULL;
	unsigned size_class = class_of_small(request->size);
	struct ready_slots *ready = &cache->ready[size_class];

	if (unlikely(!ready->bits))
		return NULL;
	unsigned index = (unsigned)__builtin_ctzll(ready->bits);
	size_t slot_size = 16 * (size_t)size_class;
	struct small_block block = { ready->start + index * slot_size, ready->last_vector,
		                     request->size, slot_size };
	struct header *header = &ready->headers[ready->first_slot + index];

	if (unlikely(!is_fit_for_reuse(header, block)))
		return NULL;
	take_slot(ready);
	prefetch_slot_ahead(ready, index, slot_size);
	atomic_store_explicit(&cache->last_request, request->request, memory_order_release);
	write_header(header, request, slot_size - request->size, 0);
	/* Blocks of one class end in the same vector, so the guards beyond it need no writing. */
	small_fill(block, fill_for(request));
	set_state(header, STATE_LIVE);
	return block.start;
}

/* Call it before other work, which then hides the wait for the block's memory. */
static ALWAYS_INLINE struct slot_ref heap_prefetch_free(const void *pointer)
{
	struct span *span = span_of(pointer);

	if (unlikely(!span || !span->is_small))
		return (struct slot_ref){ 0 };
	uint32_t slot = slot_of(span, pointer);
	struct header *header = &span->headers[slot];

	cpu_prefetch_for_write(header);
	cpu_prefetch_for_write(&header->state);
	cpu_prefetch_for_write((const char *)pointer - SMALL_FRONT_GUARD);
	cpu_prefetch_for_write((const char *)pointer + span->slot_size / 2);
	cpu_prefetch_for_write((const char *)pointer + span->slot_size - MIN_GAP);
	bool is_slot = slot <= span->slot_count && slot_start(span, slot) == pointer;

	return (struct slot_ref){ likely(is_slot) ? span : NULL, header, slot };
}

/* Of two threads that free one block at once, only one may go on. */
static ALWAYS_INLINE bool claim(struct header *header)
{
	uint8_t live = STATE_LIVE;

	if (atomic_load_explicit(&heap_settings.cache_count, memory_order_relaxed) > 1) {
		bool is_ours =
			atomic_compare_exchange_strong(&header->state, &live, STATE_CHANGING);

		atomic_thread_fence(memory_order_release); /* as in set_state() */
		return is_ours;
	}
	set_state(header, STATE_CHANGING);
	return true;
}

static ALWAYS_INLINE bool heap_begin_free_fast(struct slot_ref ref, void *pointer,
                                               enum heap_call call, uint32_t stack,
                                               struct heap_block *block)
{
	struct header *header = ref.header;

	if (unlikely(!ref.span || state_of(header) != STATE_LIVE || header->is.alignment_log2 ||
	             call_family(header->is.call) != call_family(call) ||
	             !small_guards_are_intact(small_block_at(ref.span, header, pointer)) ||
	             !claim(header)))
		return false;
	header->free_stack = stack;
	describe_block(ref.span, header, pointer, block);
	return true;
}

static ALWAYS_INLINE void enter_quarantine(struct heap_cache *cache, struct slot_ref ref,
                                           uint32_t weight)
{
	invariant(state_of(ref.header) == STATE_CHANGING);
	ref.header->reported_parts = 0;
	set_state(ref.header, STATE_FREED);
	quarantine_add(cache, ref, weight);
}

/* Only after heap_begin_free_fast(). */
static ALWAYS_INLINE void heap_finish_free_fast(struct heap_cache *cache, struct slot_ref ref,
                                                void *pointer)
{
	struct small_block block = small_block_at(ref.span, ref.header, pointer);

	small_fill(block, REPEATED(FREED_BYTE));
	enter_quarantine(cache, ref, (uint32_t)MAX(block.size, (size_t)LEAST_WEIGHT));
}

/*
 * The log orders the calls of all threads by time stamps, and reading the clock is slow. A call
 * needs a new stamp only if it may depend on another thread's call that came after this thread's
 * last stamp. These two say whether the call just made is such a one. An allocation is, if the
 * cache has taken memory that another thread may have released.
 */
static ALWAYS_INLINE bool heap_allocation_crossed_threads(struct heap_cache *cache)
{
	bool took_shared_memory = cache->took_shared_memory;

	cache->took_shared_memory = false;
	return took_shared_memory;
}

/* A free is, if the block is from a thread that has not been seen to get past allocating it. */
static ALWAYS_INLINE bool heap_free_crossed_threads(struct heap_cache *cache,
                                                    const struct heap_block *block)
{
	const struct heap_cache *other = block->cache;

	if (other == cache || !other)
		return !other;
	struct last_seen *last_seen = &cache->last_seen[other->outbox_index];

	if (last_seen->cache == other && block->request < last_seen->request)
		return false;
	/* The requests of a pooled cache are those of many threads, and so in no order. */
	*last_seen =
		(struct last_seen){ other, other->role == CACHE_POOLED ? 0 : other->last_request };
	return true;
}
