/* The blocks that a leak scan looks for, whichever allocator they are from. */
#pragma once

#include "shared/system/pages.h"

struct scan_block {
	uintptr_t start;
	size_t size;
	uint64_t request; /* 0 for a block that is followed but never reported */
	void *handle;     /* for the set's own use */
	uint8_t mark;     /* three bits, kept by the set; 0 before and after a scan */
	bool is_root;
	bool is_piece;  /* set by the scan */
	uint32_t stack; /* 0 if the set does not know it */
};

typedef void scan_visitor(const struct scan_block *block, void *context);

struct block_set {
	/* The live block that the word points into, or the empty one that it points at. */
	bool (*find)(const struct block_set *set, const uintptr_t *pointer,
	             struct scan_block *block);
	void (*set_mark)(const struct scan_block *block, unsigned mark);
	void (*each)(const struct block_set *set, scan_visitor *visit, void *context);
	/* The lowest part of `range` that belongs to the allocator, and so is no root. */
	bool (*first_hole)(const struct block_set *set, struct range range, struct range *hole);
};

static inline bool scan_block_holds(const struct scan_block *block, uintptr_t address)
{
	size_t offset = address - block->start;

	/* new[] of no objects returns the end of a block that holds just their count. */
	return offset < block->size || !offset ||
	       (offset == block->size && offset == sizeof(size_t) &&
	        !*(const size_t *)block->start);
}
