/*
 * The events of a process that a fold keeps, in their order: the allocations of the blocks that are
 * still live, the errors, where each scan began and ended, and what the scan that counts has found.
 */
#pragma once

#include "host/trace/encoder.h"
#include "host/trace/reader.h"

/* Starts zeroed. */
struct survivors {
	ARRAY(struct survivor) all;
	ARRAY(struct trace_note) notes; /* those that outlast scans */
	size_t old_count;               /* of `all`: those that have outlived one sifting */
	size_t full_count;              /* how many there were after all were last sifted */
	/* Scans are known by how many beginnings and ends came before their findings. */
	size_t edges, reported_scan;
	bool is_in_final_scan, has_final_scan;
};

/* `blocks` are the live ones after the batch. */
void survivors_take(struct survivors *survivors, const struct trace_batch *batch,
                    const struct block_table *blocks);
/* With `only_lost`, blocks that the scan could reach are left out. Frees the survivors. */
void survivors_write(struct survivors *survivors, const struct block_table *blocks, bool only_lost,
                     struct encoder *encoder);
