/* A thread's share of the heap: its spans by size class, and its quarantine. */
#pragma once

#include "shared/heap/span.h"

enum {
	LARGEST_SMALL = 1024, /* up to here the classes are 16 bytes apart; then 8 per doubling */
	LARGEST_SHARED = 128 << 10, /* a bigger slot has a span to itself */
	LARGEST_SLOT = 4 << 20,
	SMALL_CLASSES = LARGEST_SMALL / 16 + 1,
	SIZE_CLASSES = SMALL_CLASSES + 12 * 8,
	OUTBOXES = 64
};

static_assert(SIZE_CLASSES <= UINT8_MAX && OUTBOXES <= UINT8_MAX, "a span holds each in a byte");

/* Free slots are taken 64 at a time, and given out in address order. */
struct ready_slots {
	uint64_t bits;
	struct span *span;
	uint32_t first_slot;
};

struct remote_batch;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): keeps cores apart */
struct heap_cache {
	/*
	 * Which of their outboxes other caches use for this one's slots. They read it at every
	 * remote free, so it has a cache line to itself.
	 */
	uint8_t outbox_index;
	_Alignas(CACHE_LINE) struct ready_slots ready[SIZE_CLASSES];
	_Atomic uint64_t last_request;
	bool took_shared_memory; /* it may have taken memory that another thread released */
	uint64_t *quarantine;    /* a ring of slot entries */
	uint64_t quarantine_mask, oldest, newest;
	uint64_t quarantine_bytes;
	struct span_list usable[SIZE_CLASSES]; /* spans with enough free slots to come back to */
	struct span_list empty[SIZE_CLASSES];
	size_t empty_bytes;
	/*
	 * A slot that belongs to another thread's cache is gathered in an outbox. A full batch is
	 * pushed on the owner's inbox, and the empty batch is returned to its sender.
	 */
	struct remote_batch *outboxes[OUTBOXES];

	struct remote_batch *spare_batches;
	/* By outbox: that cache's last request, when we last freed a newer block of it. */
	struct last_seen {
		const struct heap_cache *cache;
		uint64_t request;
	} last_seen[OUTBOXES];
	_Alignas(CACHE_LINE) _Atomic(struct remote_batch *) inbox, returned_batches;
};

struct heap_settings {
	uint64_t quarantine_bytes;
	_Atomic uint64_t quarantine_share; /* falls as threads grow many */
	_Atomic uint32_t cache_count;
	uint8_t fill;
};

extern struct heap_settings heap_settings;

/* NULL without memory. A cache is never destroyed: hand it on to a later thread. */
struct heap_cache *heap_cache_create(void);

/* For a slot of at least `bytes`, which is at most LARGEST_SLOT. */
static ALWAYS_INLINE unsigned class_of(size_t bytes)
{
	if (likely(bytes <= LARGEST_SMALL))
		return (unsigned)(MAX(bytes, (size_t)MIN_SLOT) + 15) / 16;
	unsigned top_bit = 63 - (unsigned)__builtin_clzll(bytes - 1);

	return SMALL_CLASSES + (top_bit - 10) * 8 + (unsigned)((bytes - 1) >> (top_bit - 3) & 7);
}

/* Takes the next free slots of that size class into `ready`. False without memory. */
bool cache_refill(struct heap_cache *cache, unsigned size_class);
/* Unmaps empty spans, about `bytes` of them, before other memory is mapped. */
void cache_trim(struct heap_cache *cache, size_t bytes);
void cache_span_gained_room(struct heap_cache *cache, struct span *span);
void cache_free_remote(struct heap_cache *cache, uint64_t entry);

/* Packs a span and a slot into one word, for the quarantine and for batches. */
static ALWAYS_INLINE uint64_t slot_entry(const struct span *span, uint32_t slot)
{
	return (uintptr_t)span << 16 | slot;
}

static ALWAYS_INLINE struct span *entry_span(uint64_t entry)
{
	return (struct span *)(entry >> 16);
}

/*
 * How many slots of a span must be free before it is used again. Fewer would scatter objects that
 * are allocated together; more would waste memory.
 */
static ALWAYS_INLINE uint32_t worth_revisiting(const struct span *span)
{
	return span->slot_count / 4 + 1;
}

static ALWAYS_INLINE void cache_release(struct heap_cache *cache, uint64_t entry)
{
	struct span *span = entry_span(entry);
	uint32_t slot = (uint16_t)entry;

	if (unlikely(span->owner != cache)) {
		cache_free_remote(cache, entry);
		return;
	}
	invariant(state_of(&span->headers[slot]) == STATE_FREED);
	invariant(!(span->free_bits[(slot - 1) / 64] >> (slot - 1) % 64 & 1));
	span->free_bits[(slot - 1) / 64] |= (uint64_t)1 << (slot - 1) % 64;
	span->free_count++;
	if (unlikely(span->free_count == worth_revisiting(span) ||
	             span->free_count == span->slot_count))
		cache_span_gained_room(cache, span);
}

/* Puts the slot in quarantine, and releases the oldest ones there for reuse. */
static ALWAYS_INLINE void cache_quarantine(struct heap_cache *cache, struct span *span,
                                           uint32_t slot)
{
	uint64_t share =
		atomic_load_explicit(&heap_settings.quarantine_share, memory_order_relaxed);

	invariant(cache->newest - cache->oldest <= cache->quarantine_mask);
	cache->quarantine[cache->newest++ & cache->quarantine_mask] = slot_entry(span, slot);
	cache->quarantine_bytes += span->weight;
	while (cache->quarantine_bytes > share) {
		uint64_t entry = cache->quarantine[cache->oldest++ & cache->quarantine_mask];

		cache->quarantine_bytes -= entry_span(entry)->weight;
		cache_release(cache, entry);
	}
}
