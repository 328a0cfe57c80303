#include "host/trace/survivors.h"

#include "host/trace/block_table.h"

enum {
	/* Most blocks die young, and are sifted out while they are still in the cache. */
	YOUNG_COUNT = 2048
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

static void sift_blocks(struct survivors *survivors, const struct block_table *blocks, size_t first)
{
	struct survivor *all = survivors->all.items;
	size_t count = first;

	for (size_t i = first; i < survivors->all.count; i++) {
		all[count] = all[i];
		count += all[i].is_note || block_table_find(blocks, all[i].first);
	}
	survivors->all.count = survivors->old_count = count;
}

static void sift_scans(struct survivors *survivors)
{
	struct survivor *all = survivors->all.items;
	size_t count = 0;
	size_t edges = 0;

	for (size_t i = 0; i < survivors->all.count; i++) {
		edges += is_note_of(&all[i], NOTE_SCAN_BEGIN, NOTE_SCAN_END);
		if (!is_note_of(&all[i], NOTE_LOST, NOTE_LINK) ||
		    edges == survivors->reported_scan || edges == survivors->edges)
			all[count++] = all[i];
	}
	survivors->all.count = count;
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
	size_t count = batch->count - (batch->note != NULL);

	array_reserve(&survivors->all, survivors->all.count + batch->count);
	struct survivor *end = survivors->all.items + survivors->all.count;

	for (const struct trace_event *event = batch->events; event < batch->events + count;
	     event++) {
		*end = (struct survivor){ event->time_us, event->block.request,
			                  event->alignment_log2, .thread = event->thread };
		end += event->kind == EVENT_ALLOC;
	}
	survivors->all.count = (size_t)(end - survivors->all.items);
	if (batch->note)
		take_note(survivors, &batch->events[count], batch->note);
	/* These have survived an earlier fold. */
	if (batch->is_in_digest)
		survivors->old_count = survivors->full_count = survivors->all.count;
	if (survivors->all.count > survivors->old_count + YOUNG_COUNT)
		sift_blocks(survivors, blocks, survivors->old_count);
	if (survivors->old_count > 2 * survivors->full_count + YOUNG_COUNT) {
		sift_scans(survivors);
		sift_blocks(survivors, blocks, 0);
		survivors->full_count = survivors->all.count;
	}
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

/* NULL if it is dead or, unless that is NULL, not in `only`. */
static const struct trace_block *block_of(const struct survivor *survivor,
                                          const struct block_table *blocks,
                                          const struct id_map *only)
{
	return only && !id_map_find(only, survivor->first)
	               ? NULL
	               : block_table_find(blocks, survivor->first);
}

/* Writes a run of them, and returns its end. */
static const struct survivor *write_blocks(struct encoder *encoder, const struct survivor *first,
                                           const struct survivor *end,
                                           const struct block_table *blocks,
                                           const struct id_map *only)
{
	struct chunk_end out = encoder_begin_run(encoder, first->time_us);
	const struct survivor *at = first;
	uint32_t count = 0;

	for (; at < end && !at->is_note && at->time_us == first->time_us && count < RUN_EVENTS;
	     at++) {
		const struct trace_block *block = block_of(at, blocks, only);

		if (!block)
			continue;
		encode_thread(&out, at->thread);
		encode_allocation(&out,
		                  &(struct trace_event){ *block, .call_stack = block->stack,
		                                         .call = block->call,
		                                         .alignment_log2 = (uint8_t)at->second });
		count++;
	}
	encoder_end_run(encoder, out, count);
	return at;
}

void survivors_write(struct survivors *survivors, const struct block_table *blocks, bool only_lost,
                     struct encoder *encoder)
{
	struct id_map lost = { 0 };
	const struct id_map *only = only_lost ? &lost : NULL;

	if (!survivors->all.items)
		return;
	sift_scans(survivors);
	const struct survivor *end = survivors->all.items + survivors->all.count;

	for (const struct survivor *at = survivors->all.items; only_lost && at < end; at++)
		if (at->is_note && at->note_kind == NOTE_LOST && at->first)
			*id_map_slot(&lost, at->first) = true;
	for (const struct survivor *at = survivors->all.items; at < end;) {
		if (at->is_note) {
			struct trace_note note = note_of(survivors, at);

			encoder_note(encoder, at->thread, at->time_us, &note);
			at++;
		} else if (block_of(at, blocks, only)) {
			at = write_blocks(encoder, at, end, blocks, only);
		} else {
			at++;
		}
	}
	encoder_flush(encoder);
	encoder_discard(encoder);
	id_map_free(&lost);
	array_free(&survivors->all);
	array_free(&survivors->notes);
}
