/*
 * Gathers, as a process is recorded, what its verdict needs: the totals, a copy of its errors, and
 * the blocks that its last scan found lost. A reader then need not decode its events. Wherever the
 * two could differ, or the copy would save little, no digest is written.
 */
#pragma once

#include "host/trace/encoder.h"
#include "host/trace/test_index.h"

struct verdict_digest {
	enum {
		DIGEST_AWAITS_SCAN,
		DIGEST_IN_SCAN,
		DIGEST_HAS_SCAN,
		DIGEST_ABANDONED
	} stage;
	uint64_t events_at_loss; /* how many came before the first lost block, + 1; or 0 */
	/* The stream counts each event in these, also if the digest is abandoned. */
	struct trace_totals totals;
	struct test_runs test_runs;
	struct encoder kept;
	uint64_t kept_count;
};

void verdict_digest_begin(struct verdict_digest *digest, struct trace_writer *writer,
                          uint32_t process);
void verdict_digest_test(struct verdict_digest *digest, const struct trace_test *test);
/* `lost` is the block of a NOTE_LOST, where the caller knows it; else NULL. */
void verdict_digest_note(struct verdict_digest *digest, const struct trace_note *note,
                         const struct trace_block *lost);
/* Writes it if it holds, and frees it. */
void verdict_digest_end(struct verdict_digest *digest, enum process_ending ending);
