#include "shared/heap/cache_pool.h"

#include "shared/system/kernel.h"

enum {
	/* A pool of this size grows only if letting other threads run frees none of its caches. */
	FREELY_POOLED = 8,
	MOST_YIELDS = 8
};

static struct heap_cache *_Atomic pool;
static _Atomic uint32_t pooled_count;

struct heap_cache *heap_cache_for_thread(void)
{
	if (heap_settings.cache_count < MOST_PRIVATE_CACHES)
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
	pooled_count++;
	return pooled;
}

/* It cannot wait for one: the borrower may have been interrupted, stopped or lost in a fork. */
static struct heap_cache *borrow_any(void)
{
	for (int yields = 0;; yields++) {
		for (struct heap_cache *pooled = pool; pooled; pooled = pooled->next_pooled)
			if (try_to_borrow(pooled))
				return pooled;
		if (pooled_count < FREELY_POOLED || yields == MOST_YIELDS)
			return add_to_pool();
		kernel_call(SYS_sched_yield);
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
