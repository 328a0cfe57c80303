#include "host/trace/row.h"

#include "host/trace/block_table.h"
#include "host/trace/names.h"

#include <inttypes.h>
#include <stdio.h>

void row_detail(const struct row *row, char text[ERROR_TEXT_SIZE])
{
	const struct trace_note *note = row->note;

	text[0] = '\0';
	if (likely(!note)) {
		if (row->event->alignment_log2)
			snprintf(text, ERROR_TEXT_SIZE, "aligned to %" PRIu64,
			         (uint64_t)1 << row->event->alignment_log2);
	} else if (note->kind == NOTE_ERROR) {
		char description[ERROR_TEXT_SIZE];

		describe_error(&note->error, description);
		snprintf(text, ERROR_TEXT_SIZE, "%s: %.160s", error_kind_name(note->error.kind),
		         description);
	} else if (note->kind == NOTE_LOST) {
		snprintf(text, ERROR_TEXT_SIZE, "%s",
		         note->lost.indirect ? "indirectly" : "directly");
	} else if (note->kind == NOTE_MREMAP) {
		snprintf(text, ERROR_TEXT_SIZE, "was %" PRIu64 " bytes at 0x%" PRIx64,
		         note->mapping.old_size, note->mapping.old_address);
	} else if (note->kind == NOTE_LINK) {
		snprintf(text, ERROR_TEXT_SIZE, "points to request %" PRIu64, note->link.to);
	} else if ((note->kind == NOTE_SCAN_BEGIN || note->kind == NOTE_SCAN_END) &&
	           note->scan.snapshot) {
		snprintf(text, ERROR_TEXT_SIZE, "snapshot %" PRIu32, note->scan.snapshot);
	}
}

static void set_block(struct row *row, const struct trace_block *block)
{
	row->request = block->request;
	row->address = block->address;
	row->size = block->size;
	row->has_size = true;
}

static void set_live_block(struct row *row, const struct block_table *blocks, uint64_t request)
{
	const struct trace_block *block = request ? block_table_find(blocks, request) : NULL;

	row->request = request;
	if (block) {
		set_block(row, block);
		row->stack = block->stack;
	}
}

static void set_note(struct row *row, const struct trace_note *note,
                     const struct block_table *blocks)
{
	const struct heap_error *error = &note->error;

	row->note = note;
	row->name = note_names[note->kind];
	switch (note->kind) {
	case NOTE_ERROR:
		set_block(row, &(struct trace_block){ .request = error->request,
		                                      .address = error->address,
		                                      .size = error->size });
		row->has_size = error->request || error->size;
		row->stack = error->stack ? error->stack : error->detected_stack;
		break;
	case NOTE_FAILED:
		set_block(row, &(struct trace_block){ .request = note->failed.request,
		                                      .size = note->failed.size });
		row->stack = note->failed.stack;
		break;
	case NOTE_FOREIGN_FREE:
		row->address = note->foreign_free.address;
		row->stack = note->foreign_free.stack;
		break;
	case NOTE_LOST:
		set_live_block(row, blocks, note->lost.request);
		break;
	case NOTE_LINK:
		set_live_block(row, blocks, note->link.from);
		break;
	case NOTE_MMAP:
	case NOTE_MUNMAP:
	case NOTE_MREMAP:
		set_block(row, &(struct trace_block){ .address = note->mapping.address,
		                                      .size = note->mapping.size });
		row->stack = note->mapping.stack;
		break;
	case NOTE_RESIDENT:
		set_block(row, &(struct trace_block){ .size = note->resident.bytes });
		break;
	default:
		break;
	}
}

struct row row_at(const struct trace_batch *batch, size_t index, const struct block_table *blocks)
{
	const struct trace_event *event = &batch->events[index];
	struct row row = { .event = event };

	if (event->kind == EVENT_NOTE) {
		set_note(&row, batch->note, blocks);
		return row;
	}
	set_block(&row, &event->block);
	row.name = event->kind == EVENT_ALLOC ? "alloc" : "free";
	row.call = call_name(event->call);
	row.stack = event->call_stack;
	return row;
}
