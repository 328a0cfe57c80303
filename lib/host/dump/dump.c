#include "host/dump/dump.h"

#include "host/dump/dumper.h"

enum {
	FLUSH_SIZE = 64 << 10
};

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
	for (size_t i = 0; i < dumper->locations_by_frame.capacity; i++)
		if (dumper->locations_by_frame.entries[i].key)
			free((char *)dumper->locations_by_frame.entries[i].value);
	id_map_free(&dumper->locations_by_frame);
	free((void *)dumper->locations);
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
		.locations = xcalloc(catalog->stacks.count, sizeof(char *)),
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
