/*
 * A cache keeps a part-used span of every size, which a thousand threads cannot each afford. So
 * only the first threads get spans of their own. The rest borrow a cache from a pool for each call.
 */
#pragma once

#include "shared/heap/cache.h"

/* A cache for a new thread: its own, or else a borrower. NULL without memory. */
struct heap_cache *heap_cache_for_thread(void);

/* The cache itself, unless it is a borrower. NULL without memory. Never waits for long. */
struct heap_cache *cache_borrow(struct heap_cache *cache);
void cache_give_back(struct heap_cache *borrowed);
