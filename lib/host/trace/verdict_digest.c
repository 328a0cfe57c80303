#include "host/trace/verdict_digest.h"

#include "host/trace/totals.h"
#include "host/trace/writer_private.h"

enum {
	/* Beyond these, the copy costs the recorder more than it saves a reader. */
	KEPT_AT_LEAST = 4096,
	EVENTS_PER_KEPT = 8
};

void verdict_digest_begin(struct verdict_digest *digest, struct trace_writer *writer,
                          uint32_t process)
{
	*digest = (struct verdict_digest){ .kept = { writer, process,
		                                     .type = CHUNK_VERDICT_EVENTS } };
}

static void abandon(struct verdict_digest *digest)
{
	digest->stage = DIGEST_ABANDONED;
	encoder_discard(&digest->kept);
}

void verdict_digest_test(struct verdict_digest *digest, const struct trace_test *test)
{
	if (test->events != totals_events(&digest->totals))
		abandon(digest);
	test_runs_begin_test(&digest->test_runs);
}

static void keep(struct verdict_digest *digest, const struct trace_note *note)
{
	encoder_note(&digest->kept, 1, 0, note);
	if (++digest->kept_count > KEPT_AT_LEAST + totals_events(&digest->totals) / EVENTS_PER_KEPT)
		abandon(digest);
}

static void keep_lost(struct verdict_digest *digest, const struct trace_note *note,
                      const struct trace_block *block)
{
	if (!block) {
		abandon(digest);
		return;
	}
	struct trace_event allocation = { *block, .thread = 1, .call_stack = block->stack,
		                          .kind = EVENT_ALLOC, .call = block->call };

	if (!digest->events_at_loss)
		digest->events_at_loss = totals_events(&digest->totals) + 1;
	encoder_allocation(&digest->kept, &allocation);
	keep(digest, note);
}

void verdict_digest_note(struct verdict_digest *digest, const struct trace_note *note,
                         const struct trace_block *lost)
{
	bool is_in_scan = digest->stage == DIGEST_IN_SCAN;

	if (digest->stage == DIGEST_ABANDONED)
		return;
	if (note_outlasts_scans(note) || (is_in_scan && note->kind == NOTE_LINK))
		keep(digest, note);
	else if (is_in_scan && note->kind == NOTE_LOST)
		keep_lost(digest, note, lost);
	else if (is_in_scan && note->kind == NOTE_SCAN_END)
		digest->stage = DIGEST_HAS_SCAN;
	else if (note->kind == NOTE_SCAN_BEGIN && digest->stage != DIGEST_AWAITS_SCAN)
		abandon(digest);
	else if (note->kind == NOTE_SCAN_BEGIN && !note->scan.snapshot)
		digest->stage = DIGEST_IN_SCAN;
}

void verdict_digest_end(struct verdict_digest *digest, enum process_ending ending)
{
	/* A later event might have freed a block that was taken for lost. */
	if (digest->events_at_loss && digest->events_at_loss <= totals_events(&digest->totals))
		abandon(digest);
	/* Without a last scan all live blocks are reported, unless an exec has replaced them. */
	if (digest->stage == DIGEST_HAS_SCAN ||
	    (digest->stage == DIGEST_AWAITS_SCAN && ending == ENDING_EXEC)) {
		struct trace_digest stored = { .is_present = true,
			                       .totals = digest->totals,
			                       .test_runs = digest->test_runs.all };

		encoder_flush(&digest->kept);
		writer_add_digest(digest->kept.writer, digest->kept.process, DIGEST_VERDICT,
		                  &stored);
	}
	abandon(digest);
	test_runs_free(&digest->test_runs);
}
