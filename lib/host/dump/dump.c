#include "host/dump/dumper.h"

enum {
	FLUSH_SIZE = 64 << 10,
	NUMBER_ROOM = 24
};

/* Adds a field of `length` characters, or `width` with spaces, and returns its end. */
static ALWAYS_INLINE char *put_field(struct dumper *dumper, size_t length, size_t width)
{
	/* A copy of fixed size needs no call. */
	put_bytes(dumper, "                        ", NUMBER_ROOM);
	dumper->text.count -= NUMBER_ROOM - (length > width ? length : width);
	return dumper->text.items + dumper->text.count;
}

void put_decimal(struct dumper *dumper, uint64_t value, size_t width)
{
	size_t length = 1;

	for (uint64_t power = 10; length < 20 && value >= power; power *= 10)
		length++;
	char *at = put_field(dumper, length, width);

	do
		*--at = (char)('0' + value % 10);
	while (value /= 10);
}

void put_address(struct dumper *dumper, uint64_t value, size_t width)
{
	char *at = put_field(dumper, 2 + (size_t)(67 - __builtin_clzll(value | 1)) / 4, width);

	do
		*--at = "0123456789abcdef"[value % 16];
	while (value /= 16);
	at[-2] = '0';
	at[-1] = 'x';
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
		struct row row = row_at(batch, i, blocks);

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
