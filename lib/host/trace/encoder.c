#include "host/trace/encoder.h"

#include "host/trace/event_code.h"
#include "host/trace/writer_private.h"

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
	uint32_t full_size; /* of a column */
	uint32_t event_count, error_count;
	uint64_t last_noted_request;
	struct lane lanes[LANE_COUNT];
	uint8_t columns[COLUMN_COUNT][COLUMN_ROOM];
};

static uint32_t column_size(const struct open_chunk *chunk, int column)
{
	return (uint32_t)(chunk->state.out[column] - chunk->columns[column]);
}

void encoder_flush(struct encoder *encoder)
{
	struct open_chunk *chunk = encoder->chunk;

	if (!chunk)
		return;
	struct raw_chunk raw = { .header = { .type = encoder->type,
		                             .process = encoder->process,
		                             .event_count = chunk->event_count,
		                             .error_count = chunk->error_count },
		                 .memory = chunk };

	for (int i = 0; i < COLUMN_COUNT; i++) {
		raw.columns[i] = chunk->columns[i];
		raw.header.columns[i].raw = column_size(chunk, i);
	}
	encoder->time_us = MAX(encoder->time_us, chunk->state.time_us);
	encoder->chunk = NULL;
	writer_add_chunk(encoder->writer, &raw);
}

void encoder_discard(struct encoder *encoder)
{
	free(encoder->chunk);
	encoder->chunk = NULL;
}

static ALWAYS_INLINE void put_time(struct chunk_state *state, uint64_t time_us)
{
	*state->out[COLUMN_CALLS]++ = OP_TIME;
	state->out[COLUMN_RARE] = varint_put(state->out[COLUMN_RARE], time_us - state->time_us);
	state->time_us = time_us;
}

static struct open_chunk *chunk_with_room(struct encoder *encoder)
{
	for (int i = 0; encoder->chunk && i < COLUMN_COUNT; i++)
		if (column_size(encoder->chunk, i) >= encoder->chunk->full_size)
			encoder_flush(encoder);
	if (encoder->chunk)
		return encoder->chunk;
	struct open_chunk *chunk = xmalloc(sizeof *chunk);

	memset(chunk, 0, offsetof(struct open_chunk, columns));
	for (int i = 0; i < COLUMN_COUNT; i++)
		chunk->state.out[i] = chunk->columns[i];
	chunk->full_size = (uint32_t)MIN(writer_file(encoder->writer)->column_limit, COLUMN_SIZE);
	put_time(&chunk->state, encoder->time_us);
	encoder->chunk = chunk;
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

void encoder_events(struct encoder *encoder, const struct trace_event *events, size_t count)
{
	while (count) {
		struct open_chunk *chunk = chunk_with_room(encoder);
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

void encoder_note(struct encoder *encoder, uint32_t thread, uint64_t time_us,
                  const struct trace_note *note)
{
	struct open_chunk *chunk = chunk_with_room(encoder);
	struct chunk_state *state = &chunk->state;

	put_context(state, thread, time_us);
	*state->out[COLUMN_CALLS]++ = OP_NOTE;
	state->out[COLUMN_RARE] =
		note_encode(state->out[COLUMN_RARE], note, &chunk->last_noted_request);
	chunk->error_count += note->kind == NOTE_ERROR;
}
