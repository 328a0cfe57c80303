/* Which of a set of blocks the process can still reach: a conservative mark from all its roots. */
#pragma once

#include "guest/scan/proc.h"
#include "guest/scan/stop_world.h"

struct scan_block {
	uintptr_t start;
	size_t size;
	uint64_t request; /* 0 for a block that is followed but never reported */
	void *handle;     /* for the set's own use */
	uint8_t mark;     /* three bits, kept by the set; 0 before and after a scan */
	bool is_root;
	bool is_piece; /* set by the scan */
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

struct leak_scan {
	const struct block_set *blocks;
	/* Or NULL. Pieces lie inside blocks or roots, and their bytes count as theirs alone. */
	const struct block_set *pieces;
	const struct stopped_threads *world; /* stopped */
	const struct mapping_list *mappings;
	const struct mapping *log_memory; /* no mapping of the same file is a root; may be NULL */
	uintptr_t main_descriptor;        /* the first thread's thread pointer */
	uintptr_t main_stack_top;         /* above this lie the arguments and the environment */
	size_t thread_state_offset, thread_priority_offset; /* in glibc's thread descriptor */
	struct range sealed_root; /* read-only by now, yet it holds pointers to blocks */
	bool is_last;             /* the marks need not be cleared */
	/* Called for every lost block, and then for every pointer from one to another. */
	void (*lost)(uint64_t request, bool indirect);
	void (*link)(uint64_t from, uint64_t to); /* or NULL */
};

/* Call with the slow lock held. False without memory: what was reported is then void. */
bool scan_run(const struct leak_scan *scan);

static inline bool scan_block_holds(const struct scan_block *block, uintptr_t address)
{
	size_t offset = address - block->start;

	/* new[] of no objects returns the end of a block that holds just their count. */
	return offset < block->size || !offset ||
	       (offset == block->size && offset == sizeof(size_t) &&
	        !*(const size_t *)block->start);
}
