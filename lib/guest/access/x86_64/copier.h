/* Makes the copy of one fragment. Call with the translator's lock held. */
#pragma once

#include "guest/access/code_cache.h"
#include "guest/access/code_regions.h"

enum copy_outcome {
	COPY_MADE,
	COPY_POSTPONED, /* it is an entry of the PLT that is about to be bound, by the code at
	                   `detour` */
	COPY_NO_MEMORY,
	COPY_IMPOSSIBLE /* of the very first instruction */
};

/* Copies the code at `pc`, for a branch of that kind, and adds it to the cache. */
enum copy_outcome copy_fragment(const struct code_region *region, uintptr_t pc,
                                enum entry_kind kind, uint8_t generation, uintptr_t *detour);
