/* Which of a set of blocks the process can still reach: a conservative mark from all its roots. */
#pragma once

#include "guest/scan/graph_writer.h"
#include "guest/scan/roots.h"

typedef void lost_visitor(const struct scan_block *block, bool indirect);

struct leak_scan {
	const struct block_set *blocks;
	/* Or NULL. Pieces lie inside blocks or roots, and their bytes count as theirs alone. */
	const struct block_set *pieces;

	/* The scan ends once it has reached all later ones, so a child of fork is mostly spared. */
	uint64_t inherited_requests;

	struct root_sources roots;
	struct graph_writer *graph; /* or NULL; gets the pointers to the blocks that are reached */
	/* Asked if the descriptors cannot be read. */
	bool (*uses_epoll)(void);
	bool is_last; /* the marks need not be cleared */
	/* Called for every lost block, and then for every pointer from one to another. */
	lost_visitor *lost;
	void (*link)(uint64_t from, uint64_t to); /* or NULL */
};

enum scan_outcome {
	SCAN_DONE,
	SCAN_OUT_OF_MEMORY,
	SCAN_MISSED_MEMORY,     /* some that could not be read may point to the lost blocks */
	SCAN_MISSED_DESCRIPTORS /* likewise */
};

/* Call with the slow lock held. Unless it is done, what was reported is void. */
enum scan_outcome scan_run(const struct leak_scan *scan);
