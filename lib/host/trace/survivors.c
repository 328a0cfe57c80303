#include "host/trace/survivors.h"

#include "host/trace/block_table.h"

enum {
	SIFT_AT_LEAST = 4096
};

/* There may be many millions, so it holds only what the table of blocks does not. */
struct survivor {
	uint64_t time_us;
	uint64_t first; /* a request, a snapshot, or an index in `notes` */
	uint64_t
		second; /* the request linked to, whether it is lost indirectly, or the alignment */
	uint32_t thread;
	bool is_note;
	uint8_t note_kind;
};

static bool is_note_of(const struct survivor *survivor, enum note_kind one, enum note_kind other)
{
	return survivor->is_note && (survivor->note_kind == one || survivor->note_kind == other);
}

static void sift(struct survivors *survivors, const struct block_table *blocks)
{
	size_t count = 0;
	size_t edges = 0;

	for (size_t i = 0; i < survivors->all.count; i++) {
		const struct survivor *survivor = &survivors->all.items[i];
		bool stays = survivor->is_note || block_table_find(blocks, survivor->first);

		edges += is_note_of(survivor, NOTE_SCAN_BEGIN, NOTE_SCAN_END);
		if (is_note_of(survivor, NOTE_LOST, NOTE_LINK))
			stays = (edges == survivors->reported_scan) || edges == survivors->edges;
		if (stays)
			survivors->all.items[count++] = *survivor;
	}
	survivors->all.count = survivors->sifted_count = count;
}

/* As an analysis does, this goes by the last whole scan, and prefers the one at the end. */
static void cross_edge(struct survivors *survivors, const struct trace_note *note)
{
	if (note->kind == NOTE_SCAN_END &&
	    (survivors->is_in_final_scan || !survivors->has_final_scan)) {
		survivors->reported_scan = survivors->edges;
		survivors->has_final_scan = survivors->is_in_final_scan;
	}
	survivors->is_in_final_scan = note->kind == NOTE_SCAN_BEGIN && !note->scan.snapshot;
	survivors->edges++;
}

static void take_note(struct survivors *survivors, const struct trace_event *event,
                      const struct trace_note *note)
{
	struct survivor survivor = { event->time_us, .thread = event->thread, .is_note = true,
		                     .note_kind = (uint8_t)note->kind };

	if (note_outlasts_scans(note)) {
		survivor.first = survivors->notes.count;
		array_push(&survivors->notes, *note);
	} else if (note->kind == NOTE_LOST) {
		survivor.first = note->lost.request;
		survivor.second = note->lost.indirect;
	} else if (note->kind == NOTE_LINK) {
		survivor.first = note->link.from;
		survivor.second = note->link.to;
	} else if (note->kind == NOTE_SCAN_BEGIN || note->kind == NOTE_SCAN_END) {
		survivor.first = note->scan.snapshot;
		cross_edge(survivors, note);
	} else {
		return;
	}
	array_push(&survivors->all, survivor);
}

void survivors_take(struct survivors *survivors, const struct trace_batch *batch,
                    const struct block_table *blocks)
{
	for (const struct trace_event *event = batch->events; event < batch->events + batch->count;
	     event++) {
		if (event->kind == EVENT_NOTE)
			take_note(survivors, event, batch->note);
		else if (event->kind == EVENT_ALLOC &&
		         block_table_find(blocks, event->block.request))
			array_push(&survivors->all,
			           (struct survivor){ event->time_us, event->block.request,
			                              event->alignment_log2,
			                              .thread = event->thread });
	}
	if (survivors->all.count > 2 * survivors->sifted_count + SIFT_AT_LEAST)
		sift(survivors, blocks);
}

static struct trace_note note_of(const struct survivors *survivors, const struct survivor *survivor)
{
	enum note_kind kind = survivor->note_kind;

	if (kind == NOTE_LOST)
		return (struct trace_note){ kind, .lost = { survivor->first, survivor->second } };
	if (kind == NOTE_LINK)
		return (struct trace_note){ kind, .link = { survivor->first, survivor->second } };
	if (kind == NOTE_SCAN_BEGIN || kind == NOTE_SCAN_END)
		return (struct trace_note){ kind, .scan.snapshot = (uint32_t)survivor->first };
	return survivors->notes.items[survivor->first];
}

static void write_allocation(struct encoder *encoder, const struct survivor *survivor,
                             const struct trace_block *block)
{
	encoder_allocation(encoder,
	                   &(struct trace_event){ *block, survivor->time_us, survivor->thread,
	                                          block->stack, EVENT_ALLOC, block->call,
	                                          .alignment_log2 = (uint8_t)survivor->second });
}

void survivors_write(struct survivors *survivors, const struct block_table *blocks, bool only_lost,
                     struct encoder *encoder)
{
	struct id_map lost = { 0 };

	sift(survivors, blocks);
	const struct survivor *end = survivors->all.items + survivors->all.count;

	for (const struct survivor *at = survivors->all.items; only_lost && at < end; at++)
		if (at->is_note && at->note_kind == NOTE_LOST && at->first)
			*id_map_slot(&lost, at->first) = true;
	for (const struct survivor *at = survivors->all.items; at < end; at++) {
		if (at->is_note) {
			struct trace_note note = note_of(survivors, at);

			encoder_note(encoder, at->thread, at->time_us, &note);
		} else if (!only_lost || id_map_find(&lost, at->first)) {
			write_allocation(encoder, at, block_table_find(blocks, at->first));
		}
	}
	encoder_flush(encoder);
	id_map_free(&lost);
	array_free(&survivors->all);
	array_free(&survivors->notes);
}
