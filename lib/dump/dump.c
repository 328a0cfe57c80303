#include "dump/format.h"

#include "trace/block_table.h"
#include "trace/names.h"

#include <inttypes.h>

enum {
	FLUSH_SIZE = 64 << 10,
	NUMBER_ROOM = 24
};

static ALWAYS_INLINE void put_digits(struct dumper *dumper, uint64_t value, unsigned base,
                                     size_t width)
{
	char room[2 * NUMBER_ROOM];
	char *end = room + NUMBER_ROOM;
	char *at = end;

	memset(room, ' ', sizeof room);
	do
		*--at = "0123456789abcdef"[value % base];
	while (value /= base);
	if (base == 16) {
		*--at = 'x';
		*--at = '0';
	}
	if (at > end - width)
		at = end - width;
	/* A copy of fixed size needs no call. */
	put_bytes(dumper, at, NUMBER_ROOM);
	dumper->text.count -= NUMBER_ROOM - (size_t)(end - at);
}

void put_decimal(struct dumper *dumper, uint64_t value, size_t width)
{
	put_digits(dumper, value, 10, width);
}

void put_address(struct dumper *dumper, uint64_t value, size_t width)
{
	put_digits(dumper, value, 16, width);
}

const char *dumper_place(struct dumper *dumper, uint32_t stack)
{
	if (likely(dumper->places[stack]))
		return dumper->places[stack];
	const struct stack *own = stack_own_part(trace_stacks_get(&dumper->stacks, stack));
	const struct frame *frame = own ? own->frame : NULL;
	uint64_t *place = id_map_slot(&dumper->places_by_frame, (uintptr_t)frame + 1);

	if (!*place)
		*place = (uintptr_t)dumper->format->format_place(frame);
	dumper->places[stack] = (const char *)*place;
	return dumper->places[stack];
}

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
		set_block(row, &(struct trace_block){ error->request, error->address, error->size,
		                                      0, 0 });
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
	default:
		break;
	}
}

static bool matches(const struct dump_filter *filter, const struct row *row)
{
	if (filter->thread && filter->thread != row->event->thread)
		return false;
	if (filter->request && filter->request != row->request &&
	    !(row->note && row->note->kind == NOTE_LINK && row->note->link.to == filter->request))
		return false;
	return !filter->address || filter->address == row->address ||
	       (row->address && filter->address - row->address < row->size);
}

static void flush(struct dumper *dumper)
{
	fwrite(dumper->text.items, 1, dumper->text.count, dumper->out);
	dumper->text.count = 0;
}

static void dump_batch(struct dumper *dumper, const struct trace_batch *batch,
                       const struct block_table *blocks, const struct dump_filter *filter)
{
	for (size_t i = 0; i < batch->count; i++) {
		const struct trace_event *event = &batch->events[i];
		struct row row = { .event = event };

		if (event->kind == EVENT_NOTE) {
			set_note(&row, batch->note, blocks);
		} else {
			set_block(&row, &event->block);
			row.name = event->kind == EVENT_ALLOC ? "alloc" : "free";
			row.call = call_name(event->call);
			row.stack = event->call_stack;
		}
		if (matches(filter, &row))
			dumper->format->put_row(dumper, &row);
		if (dumper->text.count >= FLUSH_SIZE)
			flush(dumper);
	}
}

static void dump_process(struct dumper *dumper, const struct dump_filter *filter)
{
	const struct dump_format *format = dumper->format;
	struct trace_cursor *cursor = trace_cursor_open(dumper->trace, dumper->process_id);
	bool is_whole = !filter->request && !filter->address && !filter->thread;
	struct trace_batch batch;

	if (is_whole && format->begin_process)
		format->begin_process(dumper);
	while (!ferror(dumper->out) && trace_cursor_next(cursor, &batch))
		dump_batch(dumper, &batch, trace_cursor_blocks(cursor), filter);
	if (is_whole && format->end_process)
		format->end_process(dumper);
	trace_cursor_close(cursor);
}

static void free_dumper(struct dumper *dumper)
{
	for (size_t i = 0; i < dumper->places_by_frame.capacity; i++)
		if (dumper->places_by_frame.entries[i].key)
			free((char *)dumper->places_by_frame.entries[i].value);
	id_map_free(&dumper->places_by_frame);
	free((void *)dumper->places);
	free(dumper->stack_numbers.numbers);
	free(dumper->frame_numbers.numbers);
	trace_stacks_free(&dumper->stacks);
	pool_free(&dumper->pool);
	array_free(&dumper->text);
}

void dump_trace(FILE *out, struct trace *trace, const struct dump_format *format,
                const struct dump_filter *filter)
{
	const struct trace_catalog *catalog = trace_catalog(trace);
	struct dumper dumper = {
		.out = out,
		.trace = trace,
		.catalog = catalog,
		.format = format,
		.places = xcalloc(catalog->stacks.count, sizeof(char *)),
		.stack_numbers.numbers = xcalloc(catalog->stacks.count, sizeof(uint32_t)),
		.frame_numbers.numbers = xcalloc(catalog->frames.count, sizeof(uint32_t)),
	};

	array_reserve(&dumper.text, 2 * FLUSH_SIZE);
	trace_stacks_init(&dumper.stacks, catalog, &dumper.pool);
	put_text(&dumper, format->heading);
	for (uint32_t id = 1; id < catalog->processes.count && !ferror(out); id++) {
		dumper.process_id = id;
		dumper.process = &catalog->processes.items[id];
		if (!filter->pid || filter->pid == dumper.process->pid)
			dump_process(&dumper, filter);
	}
	flush(&dumper);
	free_dumper(&dumper);
}
