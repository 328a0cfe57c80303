/* A thread's share of the heap: its spans by size class, and the slots that it has freed. */
#pragma once

#include "shared/heap/slot_batch.h"

enum {
	LARGEST_SMALL = 1024, /* up to here the classes are 16 bytes apart; then 8 per doubling */
	LARGEST_SMALL_BLOCK = LARGEST_SMALL - 4 * MIN_GAP,
	LARGEST_ALWAYS_CACHED = 32 << 10, /* the spans of bigger slots have a budget */
	LARGEST_SHARED = 128 << 10,       /* a bigger slot has a span to itself */
	LARGEST_SLOT = 4 << 20,
	SMALL_CLASSES = LARGEST_SMALL / 16 + 1,
	SIZE_CLASSES = SMALL_CLASSES + 12 * 8,
	OUTBOXES = 64
};

static_assert(SIZE_CLASSES <= UINT8_MAX && OUTBOXES <= UINT8_MAX, "a span holds each in a byte");

/* Free slots are taken 64 at a time, and given out in address order. */
struct ready_slots {
	uint64_t bits;
	/* Copied from the span, so that an allocation need not go there. */
	char *start; /* of the slot of bit 0 */
	struct header *headers;
	uint32_t first_slot, last_vector;
};

/* Who is using a cache's lists, and its spans' free slots. */
enum cache_holder {
	HOLDER_NONE,
	HOLDER_OWNER,
	HOLDER_ADOPTER /* another thread, which has the slow lock */
};

/* The spans of one size class. A list that is all zero is empty. */
struct class_spans {
	struct span *current; /* that the ready slots are in */
	struct span_list
		usable; /* with enough free slots to come back to; the nearly empty first */
	struct span_list empty;
};

/* See cache_pool.h. */
enum cache_role {
	CACHE_PRIVATE,
	CACHE_POOLED,
	CACHE_BORROWER /* it gathers its thread's frees, and has no spans */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): keeps cores apart */
struct heap_cache {
	/*
	 * Which of their outboxes other caches use for this one's slots. They read it at every
	 * remote free, so it has a cache line to itself.
	 */
	uint8_t outbox_index;
	uint8_t role;
	struct heap_cache *older; /* in the list of all caches that have spans */
	struct heap_cache *next_pooled, *last_borrowed;
	_Alignas(CACHE_LINE) _Atomic(struct slot_batch *) inbox;
	_Atomic size_t inbox_bytes;
	/* In this order, so that a small program touches two pages. */
	_Alignas(CACHE_LINE) _Atomic uint64_t last_request;
	bool took_shared_memory; /* it may have taken memory that another thread released */
	_Atomic uint8_t holder;
	_Atomic bool is_lent;
	struct slot_batch *freed;         /* not yet in the quarantine; or NULL */
	size_t empty_bytes, usable_bytes; /* of the spans in those lists */
	_Alignas(CACHE_LINE) struct ready_slots ready[SIZE_CLASSES];
	struct class_spans spans[SIZE_CLASSES];
	/*
	 * A slot that belongs to another thread's cache is gathered in an outbox. A full batch is
	 * pushed on the owner's inbox.
	 */
	struct slot_batch *outboxes[OUTBOXES];
	/* By outbox: that cache's last request, when we last freed a newer block of it. */
	struct last_seen {
		const struct heap_cache *cache;
		uint64_t request;
	} last_seen[OUTBOXES];
};

struct heap_settings {
	_Atomic uint32_t cache_count;
	uint64_t fill;                                      /* in every byte */
	uint8_t small_classes[LARGEST_SMALL_BLOCK / 8 + 1]; /* by size, in units of 8 bytes */
};

extern struct heap_settings heap_settings;

/* NULL without memory. A cache is never destroyed: hand it on to a later thread. */
struct heap_cache *heap_cache_create(void);

/*
 * The fewest guard bytes between a block and the next. A bigger block may be an array of bigger
 * elements, and one element too far must not reach the neighbour.
 */
static ALWAYS_INLINE size_t gap_after(size_t size)
{
	if (size > LARGEST_WITH_MIN_GAP && size <= LARGEST_WITH_MIDDLE_GAP)
		return MIN_GAP + MIN_GAP / 2;
	if (size <= LARGEST_SMALL_BLOCK)
		return (size_t)MIN_GAP
		       << ((size > LARGEST_WITH_MIN_GAP) + (size > LARGEST_WITH_DOUBLE_GAP));
	return MIN(MAX(size / 8, (size_t)2 * LARGE_FRONT_GUARD), (size_t)MAX_GUARD / 2);
}

/* For a slot of at least `bytes`, which is at most LARGEST_SLOT. */
static ALWAYS_INLINE unsigned class_of(size_t bytes)
{
	if (likely(bytes <= LARGEST_SMALL))
		return (unsigned)(MAX(bytes, (size_t)MIN_SLOT) + 15) / 16;
	unsigned top_bit = 63 - (unsigned)__builtin_clzll(bytes - 1);

	return SMALL_CLASSES + (top_bit - 10) * 8 + (unsigned)((bytes - 1) >> (top_bit - 3) & 7);
}

/* For a block of up to LARGEST_SMALL_BLOCK, with its gap. */
static ALWAYS_INLINE unsigned class_of_small(size_t size)
{
	unsigned size_class = heap_settings.small_classes[(size + 7) / 8];

	invariant(size_class == class_of(size + gap_after(size)));
	return size_class;
}

size_t slot_size_of(unsigned size_class);

/*
 * Takes the next free slots of that size class into `ready`. False without memory, or if that needs
 * a new span of big slots, and their budget is spent.
 */
bool cache_refill(struct heap_cache *cache, unsigned size_class);
/* Makes a span of huge_span_of_class() one of its own, whose slot is in use. */
void cache_take_over(struct heap_cache *cache, struct span *span);
/* Unmaps empty spans, up to `bytes` of them, before other memory is mapped. */
void cache_trim(struct heap_cache *cache, size_t bytes);
/* For when the kernel has refused memory. */
void cache_trim_all(struct heap_cache *cache);
/* Makes the slots available again, each to the cache that owns it, and recycles the batch. */
void cache_release(struct heap_cache *cache, struct slot_batch *batch);
