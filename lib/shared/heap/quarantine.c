/*
 * The queue takes no lock, since a thread may be interrupted, stopped or lost in a fork at any
 * instruction. A batch belongs to whoever exchanges it out of the ring. One that is stored only
 * after its turn has passed stays until the ring comes round to it again.
 */
#include "shared/heap/quarantine.h"

#include "shared/heap/cache_pool.h"

enum {
	MAX_QUARANTINE = 1 << 30,
	FEWEST_BATCHES = 16, /* so that a small quarantine is not released all at once */
	SPARE_PLACES = 64
};

uint32_t quarantine_batch_bytes;

static uint64_t limit, places;
static struct slot_batch *_Atomic *_Atomic ring;
static struct {
	_Alignas(CACHE_LINE) _Atomic uint64_t oldest, newest, bytes;
} queue;

void quarantine_start(uint64_t bytes)
{
	limit = MIN(bytes, (uint64_t)MAX_QUARANTINE);
	quarantine_batch_bytes = (uint32_t)MIN(limit / FEWEST_BATCHES, (uint64_t)BATCH_BYTES);
	places = limit / ((uint64_t)BATCH_ENTRIES * LEAST_WEIGHT) + SPARE_PLACES;
}

uint32_t quarantine_weight(const struct span *span, size_t size)
{
	/* Much padding must not be held for nothing, nor one big block flush all the others out. */
	size_t weight = MIN(MAX(size, span->slot_size / 4), limit / 4);

	return (uint32_t)MAX(weight, (size_t)LEAST_WEIGHT);
}

static void release(struct heap_cache *cache, struct slot_batch *batch)
{
	if (!batch)
		return;
	queue.bytes -= batch->bytes;
	struct heap_cache *borrowed = cache_borrow(cache);

	/* Without memory for a cache the slots are never used again, which is safe. */
	if (borrowed) {
		cache_release(borrowed, batch);
		cache_give_back(borrowed);
	}
}

static void release_down_to(struct heap_cache *cache, uint64_t bytes)
{
	for (uint64_t oldest; queue.bytes > bytes && (oldest = queue.oldest) < queue.newest;)
		if (atomic_compare_exchange_weak(&queue.oldest, &oldest, oldest + 1))
			release(cache, atomic_exchange(&ring[oldest % places], NULL));
}

static void add_batch(struct heap_cache *cache)
{
	struct slot_batch *batch = cache->freed;
	struct slot_batch *_Atomic *none = NULL;

	if (!batch)
		return;
	cache->freed = NULL;
	if (!ring)
		atomic_compare_exchange_strong(&ring, &none, pages_keep(places * sizeof *ring));
	queue.bytes += batch->bytes;
	release(cache, ring ? atomic_exchange(&ring[queue.newest++ % places], batch) : batch);
}

/* It was written a whole quarantine ago, and is wanted a batch from now. */
static void prefetch_oldest(void)
{
	const char *batch = ring ? (const char *)ring[queue.oldest % places] : NULL;

	for (size_t at = 0; batch && at < sizeof(struct slot_batch); at += CACHE_LINE)
		cpu_prefetch_for_write(batch + at);
}

bool quarantine_next_batch(struct heap_cache *cache)
{
	add_batch(cache);
	if (queue.bytes > limit) {
		release_down_to(cache, limit);
		prefetch_oldest();
	}
	cache->freed = slot_batch_take();
	return cache->freed;
}

void quarantine_drain(struct heap_cache *cache)
{
	add_batch(cache);
	release_down_to(cache, 0);
}
