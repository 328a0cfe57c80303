/* Freed slots travel in batches, so that threads rarely touch what they share. */
#pragma once

#include "shared/heap/span.h"

enum {
	BATCH_ENTRIES = 125,
	BATCH_BYTES = 32 << 10 /* so that little memory waits in one that is not full */
};

struct slot_batch {
	struct slot_batch *_Atomic next;
	struct heap_cache *owner; /* of its slots as they were put in an outbox */
	uint32_t count, bytes;
	uint64_t entries[BATCH_ENTRIES];
};

/* Packs a span and a slot into one word. */
static ALWAYS_INLINE uint64_t slot_entry(const struct span *span, uint32_t slot)
{
	return (uintptr_t)span << 16 | slot;
}

static ALWAYS_INLINE struct span *entry_span(uint64_t entry)
{
	return (struct span *)(entry >> 16);
}

/* An empty one, or NULL without memory. */
struct slot_batch *slot_batch_take(void);
void slot_batch_recycle(struct slot_batch *batch);
