#include "shared/heap/slot_batch.h"

enum {
	BATCHES_AT_ONCE = 32
};

/*
 * The top of a lock-free stack, in cache lines, under a count of the changes to it. The count keeps
 * a thread from taking a batch that others have taken and put back since it looked.
 */
static _Atomic uint64_t spares;

#define ONE_CHANGE (((uint64_t)1 << ADDRESS_BITS) / CACHE_LINE)

static_assert(sizeof(struct slot_batch) % CACHE_LINE == 0, "each begins a cache line");

static struct slot_batch *top_of(uint64_t stack)
{
	return (struct slot_batch *)(stack % ONE_CHANGE * CACHE_LINE);
}

static uint64_t with_top(uint64_t stack, const struct slot_batch *top)
{
	return ROUND_DOWN(stack, ONE_CHANGE) + ONE_CHANGE + (uintptr_t)top / CACHE_LINE;
}

void slot_batch_recycle(struct slot_batch *batch)
{
	uint64_t stack = spares;

	batch->count = batch->bytes = 0;
	do
		atomic_store_explicit(&batch->next, top_of(stack), memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&spares, &stack, with_top(stack, batch)));
}

/* Several, since each request for memory costs system calls, but few in a tiny program. */
static struct slot_batch *map_batches(void)
{
	static _Atomic size_t mapped;
	size_t count = MIN(mapped + 1, (size_t)BATCHES_AT_ONCE);
	struct slot_batch *batches = region_keep_metadata(count * sizeof *batches);

	mapped += count;
	for (size_t i = 1; batches && i < count; i++)
		slot_batch_recycle(&batches[i]);
	return batches;
}

struct slot_batch *slot_batch_take(void)
{
	for (uint64_t stack = spares; top_of(stack);) {
		struct slot_batch *batch = top_of(stack);

		if (atomic_compare_exchange_weak(&spares, &stack, with_top(stack, batch->next)))
			return batch;
	}
	return map_batches();
}
