/* Encodes one process's events into chunks. */
#include "host/trace/writer_private.h"

#include "host/trace/event_code.h"
#include "host/trace/footprint.h"
#include "host/trace/writer.h"

#include <sys/param.h>

enum {
	COLUMN_SIZE = 224 << 10,
	/* Room is checked once for this many events. */
	RUN_EVENTS = 256,
	EVENT_MAX_SIZE = 5 * VARINT_MAX,
	COLUMN_ROOM = COLUMN_SIZE + (RUN_EVENTS + 2) * EVENT_MAX_SIZE + NOTE_MAX_SIZE
};

struct chunk_state {
	uint8_t *out[COLUMN_COUNT];
	uint64_t time_us;
	bool threads_vary;
};

struct open_chunk {
	struct chunk_state state;
	uint32_t event_count, error_count;
	uint64_t last_noted_request;
	struct lane lanes[LANE_COUNT];
	uint8_t columns[COLUMN_COUNT][COLUMN_ROOM];
};

struct trace_stream {
	struct trace_writer *writer;
	uint32_t process;
	bool keeps_secrets;
	uint64_t time_us;
	struct open_chunk *chunk; /* NULL between chunks */
	uint64_t event_count, error_count;
	uint64_t live_bytes;
	struct footprint_tally footprint;
};

static void put_fact(struct trace_stream *stream, enum catalog_record record, uint64_t number)
{
	writer_add_sized(stream->writer, record, stream->process, &number, 1, NULL);
}

static void put_command(struct trace_stream *stream, const char *const *command, size_t first,
                        size_t count)
{
	char **masked =
		stream->keeps_secrets ? NULL : writer_mask_command(stream->writer, command, count);

	for (size_t i = first; i < count; i++)
		writer_add_text(stream->writer, RECORD_ARGUMENT, stream->process,
		                masked ? masked[i] : command[i]);
	freeargv(masked);
}

struct trace_stream *trace_stream_begin(struct trace_writer *writer,
                                        const struct trace_process *process)
{
	struct trace_stream *stream = xcalloc(1, sizeof *stream);

	stream->writer = writer;
	footprint_tally_init(&stream->footprint, process->mode);
	stream->process = writer_add_process(writer, process);
	stream->keeps_secrets = process->keeps_secrets || writer_keeps_secrets(writer);
	put_command(stream, process->command.items, 0, process->command.count);
	if (process->accesses)
		trace_stream_accesses(stream, process->accesses);
	if (stream->keeps_secrets)
		put_fact(stream, RECORD_KEEPS_SECRETS, true);
	if (process->label)
		writer_add_sized(writer, RECORD_LABEL, stream->process, NULL, 0, process->label);
	return stream;
}

uint32_t trace_stream_process(const struct trace_stream *stream)
{
	return stream->process;
}

const struct mapping_table *trace_stream_mappings(const struct trace_stream *stream)
{
	return &stream->footprint.mappings;
}

void trace_stream_arguments(struct trace_stream *stream, const char *const *command, size_t count)
{
	put_command(stream, command, 1, count);
}

void trace_stream_module(struct trace_stream *stream, uint32_t module)
{
	writer_add_loaded(stream->writer, stream->process, module);
}

void trace_stream_gap(struct trace_stream *stream, const char *sentence)
{
	writer_add_text(stream->writer, RECORD_GAP, stream->process, sentence);
}

void trace_stream_accesses(struct trace_stream *stream, enum access_checks accesses)
{
	put_fact(stream, RECORD_ACCESSES, accesses);
}

void trace_stream_unchecked(struct trace_stream *stream, const char *part)
{
	writer_add_sized(stream->writer, RECORD_UNCHECKED, stream->process, NULL, 0, part);
}

void trace_stream_reaped(struct trace_stream *stream, struct trace_reaped reaped)
{
	const uint64_t numbers[] = { reaped.pid, reaped.signal };

	writer_add_sized(stream->writer, RECORD_REAPED, stream->process, numbers, COUNT_OF(numbers),
	                 NULL);
}

void trace_stream_placed_test(struct trace_stream *stream, const struct trace_test *test)
{
	const uint64_t numbers[] = { test->events, test->errors, test->framework };

	writer_add_sized(stream->writer, RECORD_TEST, stream->process, numbers, COUNT_OF(numbers),
	                 test->name ? test->name : "");
}

void trace_stream_test(struct trace_stream *stream, enum test_framework framework, const char *name)
{
	trace_stream_placed_test(
		stream,
		&(struct trace_test){ stream->event_count, stream->error_count, framework, name });
}

void trace_stream_suppressions(struct trace_stream *stream, const char *text)
{
	writer_add_text(stream->writer, RECORD_SUPPRESSIONS, stream->process, text);
}

static uint32_t column_size(const struct open_chunk *chunk, int column)
{
	return (uint32_t)(chunk->state.out[column] - chunk->columns[column]);
}

void trace_stream_flush(struct trace_stream *stream)
{
	struct open_chunk *chunk = stream->chunk;

	if (!chunk)
		return;
	struct raw_chunk raw = { .header = { .type = CHUNK_EVENTS,
		                             .process = stream->process,
		                             .event_count = chunk->event_count,
		                             .error_count = chunk->error_count },
		                 .memory = chunk };

	for (int i = 0; i < COLUMN_COUNT; i++) {
		raw.columns[i] = chunk->columns[i];
		raw.header.columns[i].raw = column_size(chunk, i);
	}
	stream->time_us = MAX(stream->time_us, chunk->state.time_us);
	stream->chunk = NULL;
	footprint_tally_write(&stream->footprint, stream->writer, stream->process, false);
	writer_add_events(stream->writer, &raw);
}

static ALWAYS_INLINE void put_time(struct chunk_state *state, uint64_t time_us)
{
	*state->out[COLUMN_CALLS]++ = OP_TIME;
	state->out[COLUMN_RARE] = varint_put(state->out[COLUMN_RARE], time_us - state->time_us);
	state->time_us = time_us;
}

static struct open_chunk *chunk_with_room(struct trace_stream *stream)
{
	for (int i = 0; stream->chunk && i < COLUMN_COUNT; i++)
		if (column_size(stream->chunk, i) >= COLUMN_SIZE)
			trace_stream_flush(stream);
	if (stream->chunk)
		return stream->chunk;
	struct open_chunk *chunk = xmalloc(sizeof *chunk);

	memset(chunk, 0, offsetof(struct open_chunk, columns));
	for (int i = 0; i < COLUMN_COUNT; i++)
		chunk->state.out[i] = chunk->columns[i];
	put_time(&chunk->state, stream->time_us);
	stream->chunk = chunk;
	return chunk;
}

static ALWAYS_INLINE void put(struct chunk_state *state, enum column column, uint64_t value)
{
	state->out[column] = varint_put(state->out[column], value);
}

static ALWAYS_INLINE void put_context(struct chunk_state *state, uint32_t thread, uint64_t time_us)
{
	if (unlikely(time_us > state->time_us))
		put_time(state, time_us);
	if (unlikely(thread != 1 && !state->threads_vary)) {
		*state->out[COLUMN_CALLS]++ = OP_THREADS;
		state->threads_vary = true;
	}
	if (state->threads_vary)
		put(state, COLUMN_THREADS, thread);
}

static ALWAYS_INLINE void put_event(struct chunk_state *state, struct lane *lane,
                                    const struct trace_event *event)
{
	const struct trace_block block = event->block;
	uint8_t op = (uint8_t)(event->call | (event->resized ? OP_RESIZED : 0));

	if (event->kind == EVENT_FREE) {
		*state->out[COLUMN_CALLS]++ = op | OP_FREE;
		put(state, COLUMN_CALLS, event->call_stack);
		put(state, COLUMN_FREED, encode_freed(lane, block.request));
		remember_free(lane, &block);
		return;
	}
	if (unlikely(event->alignment_log2 || block.request != lane->last_request + 1)) {
		op |= OP_UNUSUAL;
		put(state, COLUMN_RARE, event->alignment_log2);
		put(state, COLUMN_RARE, zigzag(block.request - lane->last_request));
	}
	struct class_history *history = history_of(lane, block.size);
	uint64_t code = encode_address(lane, history, block.address);

	*state->out[COLUMN_CALLS]++ = op;
	put(state, COLUMN_CALLS, event->call_stack);
	put(state, COLUMN_CALLS, block.size);
	put(state, COLUMN_ADDRESSES, code);
	if (unlikely(code == ADDRESS_UNALIGNED))
		put(state, COLUMN_RARE, block.address);
	remember_allocation(lane, history, &block, code);
}

void trace_stream_events(struct trace_stream *stream, const struct trace_event *events,
                         size_t count)
{
	stream->event_count += count;
	for (const struct trace_event *event = events; event < events + count; event++)
		stream->live_bytes +=
			event->kind == EVENT_FREE ? -event->block.size : event->block.size;
	while (count) {
		struct open_chunk *chunk = chunk_with_room(stream);
		struct chunk_state state = chunk->state; /* a local copy can stay in registers */
		size_t run = MIN(count, (size_t)RUN_EVENTS);

		if (run < count && events[run].resized && events[run].kind == EVENT_ALLOC)
			run++;
		for (const struct trace_event *event = events; event < events + run; event++) {
			put_context(&state, event->thread, event->time_us);
			put_event(&state, &chunk->lanes[event->thread % LANE_COUNT], event);
		}
		chunk->state = state;
		chunk->event_count += (uint32_t)run;
		events += run;
		count -= run;
	}
}

void trace_stream_note(struct trace_stream *stream, uint32_t thread, uint64_t time_us,
                       const struct trace_note *note)
{
	struct open_chunk *chunk = chunk_with_room(stream);
	struct chunk_state *state = &chunk->state;
	struct trace_note masked = *note;

	if (note->kind == NOTE_ERROR && !stream->keeps_secrets)
		memset(masked.error.bytes + UNMASKED_ERROR_BYTES, 0,
		       ERROR_BYTES_KEPT - UNMASKED_ERROR_BYTES);
	put_context(state, thread, time_us);
	*state->out[COLUMN_CALLS]++ = OP_NOTE;
	state->out[COLUMN_RARE] =
		note_encode(state->out[COLUMN_RARE], &masked, &chunk->last_noted_request);
	footprint_tally_take(&stream->footprint, note, stream->live_bytes);
	chunk->error_count += note->kind == NOTE_ERROR;
	stream->error_count += note->kind == NOTE_ERROR;
}

void trace_stream_end(struct trace_stream *stream, const struct trace_process *process)
{
	trace_stream_flush(stream);
	footprint_tally_write(&stream->footprint, stream->writer, stream->process, true);
	footprint_tally_free(&stream->footprint);
	if (process->own_signal)
		put_fact(stream, RECORD_OWN_SIGNAL, process->own_signal);
	writer_add_ending(stream->writer, stream->process, process);
	free(stream);
}
