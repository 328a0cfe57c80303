#include "shared/heap/cache_pool.h"

#include "shared/system/kernel.h"

enum {
	FEWEST_PRIVATE_CACHES = 16,
	SPARE_CACHES = 6,
	FIRST_WAIT_MICROSECONDS = 100,
	LONGEST_WAIT_MICROSECONDS = 100000,
	STUCK_MICROSECONDS = 1000000,
	MOST_PROCESSORS = 4096
};

static struct heap_cache *_Atomic pool;
static _Atomic uint32_t pooled_count;

/* As many caches as can be busy at once, and a few for threads that are preempted. */
static uint32_t enough_caches(void)
{
	static _Atomic uint32_t known;

	if (!known) {
		uint64_t allowed[MOST_PROCESSORS / 64] = { 0 };
		uint32_t count = SPARE_CACHES;

		kernel_call(SYS_sched_getaffinity, 0, sizeof allowed, allowed);
		for (size_t i = 0; i < COUNT_OF(allowed); i++)
			count += (uint32_t)__builtin_popcountll(allowed[i]);
		known = count;
	}
	return known;
}

struct heap_cache *heap_cache_for_thread(void)
{
	if (heap_settings.cache_count < FEWEST_PRIVATE_CACHES ||
	    heap_settings.cache_count - pooled_count < enough_caches())
		return heap_cache_create();
	struct heap_cache *borrower = pages_keep(sizeof *borrower);

	if (borrower)
		borrower->role = CACHE_BORROWER;
	return borrower;
}

static bool try_to_borrow(struct heap_cache *pooled)
{
	return !atomic_load_explicit(&pooled->is_lent, memory_order_relaxed) &&
	       !atomic_exchange_explicit(&pooled->is_lent, true, memory_order_acquire);
}

static struct heap_cache *add_to_pool(void)
{
	struct heap_cache *pooled = heap_cache_create();

	if (!pooled)
		return NULL;
	pooled->role = CACHE_POOLED;
	pooled->is_lent = true;
	pooled->next_pooled = pool;
	while (!atomic_compare_exchange_weak(&pool, &pooled->next_pooled, pooled))
		;
	return pooled;
}

/*
 * If all are lent, their borrowers have been preempted, and sleeping lets them go on. But they may
 * also have been interrupted, stopped or lost in a fork: then none allocates for a long time.
 */
static struct heap_cache *borrow_any(void)
{
	uint64_t last_progress = 0;

	for (long sleep = 0, stalled = 0;;) {
		uint32_t count = pooled_count;
		uint64_t progress = count;

		for (struct heap_cache *pooled = pool; pooled; pooled = pooled->next_pooled) {
			if (try_to_borrow(pooled))
				return pooled;
			progress += pooled->last_request;
		}
		stalled = progress == last_progress ? stalled + sleep : 0;
		if (count < enough_caches() || stalled >= STUCK_MICROSECONDS) {
			/* Of all that find so together, one is enough. */
			if (atomic_compare_exchange_strong(&pooled_count, &count, count + 1))
				return add_to_pool();
			continue;
		}
		last_progress = progress;
		sleep = MIN(2 * sleep + FIRST_WAIT_MICROSECONDS, (long)LONGEST_WAIT_MICROSECONDS);
		kernel_wait(&pooled_count, count, sleep);
	}
}

struct heap_cache *cache_borrow(struct heap_cache *cache)
{
	if (cache->role != CACHE_BORROWER)
		return cache;
	if (!cache->last_borrowed || !try_to_borrow(cache->last_borrowed))
		cache->last_borrowed = borrow_any();
	return cache->last_borrowed;
}

void cache_give_back(struct heap_cache *borrowed)
{
	if (borrowed->role == CACHE_POOLED)
		atomic_store_explicit(&borrowed->is_lent, false, memory_order_release);
}
