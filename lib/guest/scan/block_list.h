/* A set of blocks kept as a sorted list, for allocators that cannot be asked. */
#pragma once

#include "guest/scan/block_set.h"

enum {
	BLOCK_LIST_ZONES = 1 << 14
};

struct listed_block {
	uintptr_t start;
	uint64_t size;
	uint64_t request : 48;
	uint64_t is_root : 1;
	uint64_t mark : 3;
};

/* Starts zeroed. Push the blocks in any order, and then seal it. */
struct block_list {
	struct block_set set;
	PAGE_ARRAY(struct listed_block) blocks;
	struct page_entry *pages; /* for each page where blocks begin, the first of them */
	size_t page_mask;
	/*
	 * A bit for each run of addresses that has a block, wrapping around. It spares the search
	 * for the many pointers into a program's own mappings, such as a garbage collector's.
	 */
	uint8_t zones[BLOCK_LIST_ZONES / 8];
	uint32_t *stacks;     /* of each block; NULL if none is known */
	bool keeps_innermost; /* of two that overlap, the smaller stays */
};

/* Of two blocks that overlap, one without a request gives way. False without memory. */
bool block_list_seal(struct block_list *list);
/* Once it is sealed. Passes over a block that has given way. False without memory. */
bool block_list_set_stack(struct block_list *list, uintptr_t start, uint64_t request,
                          uint32_t stack);
void block_list_free(struct block_list *list);
