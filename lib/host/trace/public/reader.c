/* libheaptrace-trace: <heaptrace/trace.h> over the reader that the commands use. */
#include <heaptrace/trace.h>

#include "host/trace/names.h"
#include "host/trace/public/memory.h"
#include "host/trace/row.h"

#include <assert.h>
#include <stdio.h>

static_assert(HEAPTRACE_EVENT_ERROR + NOTE_RESIDENT == HEAPTRACE_EVENT_RESIDENT, "in step");

struct heaptrace_reader {
	struct trace *trace;
	struct heaptrace_process *processes; /* by ID */
	uint32_t process;
	struct trace_cursor *cursor;
	struct trace_batch batch;
	size_t next;
	struct heaptrace_event event;
	char description[ERROR_TEXT_SIZE];
	bool lacked_memory;
	const char *path;
	struct failure failure;
};

static void open_trace(void *context)
{
	struct heaptrace_reader *reader = context;

	reader->trace = trace_open(reader->path, &reader->failure);
	if (!reader->trace)
		return;
	const struct trace_catalog *catalog = trace_catalog(reader->trace);

	reader->processes = xcalloc(catalog->processes.count, sizeof *reader->processes);
	for (size_t id = 1; id < catalog->processes.count; id++) {
		const struct trace_process *process = &catalog->processes.items[id];

		reader->processes[id] = (struct heaptrace_process){
			.pid = process->pid,
			.parent = process->parent ? &reader->processes[process->parent] : NULL,
			.mode = mode_name(process->mode),
			.ending = ending_names[process->ending],
			.status = process->status,
			.arguments = process->command.items,
			.argument_count = process->command.count,
			.gaps = process->gaps.items,
			.gap_count = process->gaps.count,
			.accesses = access_check_name(process->accesses),
			.unchecked = process->unchecked.items,
			.unchecked_count = process->unchecked.count,
		};
	}
}

struct heaptrace_reader *heaptrace_reader_open(const char *path, char *message, size_t size)
{
	struct heaptrace_reader *reader = calloc(1, sizeof *reader);

	if (reader)
		reader->path = path;
	bool had_memory = reader && run_while_memory_lasts(open_trace, reader);

	if (had_memory && reader->trace)
		return reader;
	snprintf(message, size, "%s", had_memory ? reader->failure.message : "out of memory");
	heaptrace_reader_close(reader);
	return NULL;
}

void heaptrace_reader_close(struct heaptrace_reader *reader)
{
	if (!reader)
		return;
	if (reader->cursor)
		trace_cursor_close(reader->cursor);
	if (reader->trace)
		trace_close(reader->trace);
	free(reader->processes);
	free(reader);
}

const struct heaptrace_process *heaptrace_reader_process(const struct heaptrace_reader *reader,
                                                         size_t index)
{
	return index < trace_catalog(reader->trace)->processes.count - 1
	               ? &reader->processes[index + 1]
	               : NULL;
}

/* Leaves the batch empty at the end. */
static void read_batch(void *context)
{
	struct heaptrace_reader *reader = context;

	while (!reader->cursor || !trace_cursor_next(reader->cursor, &reader->batch)) {
		if (reader->cursor)
			trace_cursor_close(reader->cursor);
		reader->cursor = NULL;
		reader->batch.count = 0;
		if (!heaptrace_reader_process(reader, reader->process))
			return;
		reader->cursor = trace_cursor_open(reader->trace, ++reader->process);
	}
}

static void add_note(struct heaptrace_reader *reader, const struct trace_note *note)
{
	struct heaptrace_event *event = &reader->event;

	event->kind = HEAPTRACE_EVENT_ERROR + note->kind;
	if (note->kind == NOTE_ERROR) {
		describe_error(&note->error, reader->description);
		event->description = reader->description;
		event->error_kind = error_kind_name(note->error.kind);
		event->offset = note->error.offset;
		event->allocation_stack = note->error.stack;
		event->free_stack = note->error.free_stack;
		event->detected_stack = note->error.detected_stack;
	} else if (note->kind == NOTE_FOREIGN_FREE || note->kind == NOTE_MUNMAP) {
		event->free_stack = event->allocation_stack;
		event->allocation_stack = 0;
	} else if (note->kind == NOTE_MREMAP) {
		event->old_address = note->mapping.old_address;
		event->old_size = note->mapping.old_size;
	} else if (note->kind == NOTE_RESIDENT) {
		event->peak_size = note->resident.peak_bytes;
	} else if (note->kind == NOTE_LOST) {
		event->is_indirect = note->lost.indirect;
	} else if (note->kind == NOTE_LINK) {
		event->linked_request = note->link.to;
	} else if (note->kind == NOTE_SCAN_BEGIN || note->kind == NOTE_SCAN_END) {
		event->snapshot = note->scan.snapshot;
	}
}

const struct heaptrace_event *heaptrace_reader_next(struct heaptrace_reader *reader)
{
	if (!reader->lacked_memory && reader->next == reader->batch.count) {
		reader->next = 0;
		reader->lacked_memory = !run_while_memory_lasts(read_batch, reader);
	}
	if (reader->lacked_memory || !reader->batch.count)
		return NULL;
	struct row row =
		row_at(&reader->batch, reader->next++, trace_cursor_blocks(reader->cursor));
	bool is_free = row.event->kind == EVENT_FREE;

	reader->event = (struct heaptrace_event){
		.kind = is_free ? HEAPTRACE_EVENT_FREE : HEAPTRACE_EVENT_ALLOC,
		.process = &reader->processes[reader->process],
		.thread = row.event->thread,
		.time_us = row.event->time_us,
		.request = row.request,
		.address = row.address,
		.size = row.size,
		.alignment =
			row.event->alignment_log2 ? (uint64_t)1 << row.event->alignment_log2 : 0,
		.call = row.call,
		.is_resize = row.event->resized,
		.allocation_stack = is_free ? row.event->block.stack : row.stack,
		.free_stack = is_free ? row.stack : 0,
	};
	if (row.note)
		add_note(reader, row.note);
	return &reader->event;
}

const char *heaptrace_reader_problem(const struct heaptrace_reader *reader)
{
	if (reader->lacked_memory)
		return "Memory ran out before the end of the trace.";
	return trace_missing_events(reader->trace);
}

size_t heaptrace_reader_stack(const struct heaptrace_reader *reader, uint32_t stack,
                              struct heaptrace_frame *frames, size_t room)
{
	const struct trace_catalog *catalog = trace_catalog(reader->trace);
	size_t count = 0;

	for (; stack && stack < catalog->stacks.count;
	     stack = catalog->stacks.items[stack].caller) {
		const struct trace_frame *frame =
			&catalog->frames.items[catalog->stacks.items[stack].frame];

		/* Location 0 is empty, and stands in for a frame that has none. */
		for (uint32_t i = 0; i == 0 || i < frame->location_count; i++, count++) {
			const struct trace_location *location =
				&catalog->locations
					 .items[frame->location_count ? frame->first_location + i
			                                              : 0];

			if (count < room)
				frames[count] = (struct heaptrace_frame){
					location->function,
					catalog->sources.items[location->source].name,
					catalog->modules.items[frame->module].path, location->line,
					frame->address
				};
		}
	}
	return count;
}
