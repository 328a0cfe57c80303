/*
 * Writes a shorter trace that gives the same results. The older events of each process become a
 * digest, a tally, and the few events that still matter; the newer ones are copied.
 */
#pragma once

#include "host/trace/chunk_file.h"

struct fold_plan {
	uint64_t limit;        /* on the file; of which the tallies' samples get a part */
	uint64_t recent_bytes; /* of the newest chunks of events, which stay as they are */
	/* Processes that ended before an earlier fold keep only what their verdict needs. */
	bool forgets_ended;
};

struct fold_outcome {
	uint64_t kept_bytes;  /* of the new file, all but the recent events */
	uint64_t live_blocks; /* of the running processes, which the next fold must go through */
};

/* Folds all that has been written to `from` into the new file `to`. False if that cannot be read.
 */
bool fold_trace(const struct chunk_file *from, struct chunk_file *to, const struct fold_plan *plan,
                struct fold_outcome *outcome);
/* Appends the chunks of `from` that begin at `offset` or later. */
bool fold_copy_rest(const struct chunk_file *from, uint64_t offset, struct chunk_file *to);
