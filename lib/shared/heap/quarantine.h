/*
 * Freed slots wait here, first in and first out, before they are used again. There is one for the
 * process. A thread gathers its frees in a batch, and whoever adds a batch releases the oldest.
 */
#pragma once

#include "shared/heap/cache.h"

enum {
	/* A block counts for the bytes that were asked for, and at least a quarter of its slot. */
	LEAST_WEIGHT = 8
};

/* A thread's batch joins the others once it weighs this much. */
extern uint32_t quarantine_batch_bytes;

void quarantine_start(uint64_t bytes);
/* Adds the cache's batch, if it has one, and gives it a new one. False without memory. */
bool quarantine_next_batch(struct heap_cache *cache);
/* Releases all that it can, when memory has run out. */
void quarantine_drain(struct heap_cache *cache);
/* For a block of any size and alignment. */
uint32_t quarantine_weight(const struct span *span, size_t size);

static ALWAYS_INLINE void quarantine_add(struct heap_cache *cache, struct slot_ref ref,
                                         uint32_t weight)
{
	/* Without memory for a batch the slot is never used again, which is safe. */
	if (unlikely(!cache->freed) && !quarantine_next_batch(cache))
		return;
	struct slot_batch *batch = cache->freed;

	invariant(batch->count < BATCH_ENTRIES && weight >= LEAST_WEIGHT);
	batch->entries[batch->count++] = slot_entry(ref.span, ref.slot);
	batch->bytes += weight;
	if (unlikely(batch->count == BATCH_ENTRIES || batch->bytes >= quarantine_batch_bytes))
		quarantine_next_batch(cache);
}
