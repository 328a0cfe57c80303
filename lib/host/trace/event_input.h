/* What the decoders of the present and the old code share: a process's chunks, as they are read. */
#pragma once

#include "host/trace/block_table.h"
#include "host/trace/event_code.h"
#include "host/trace/reader_private.h"

enum {
	BATCH_EVENTS = 256,
	/* COLUMN_CALLS is bounded as it is read, and the others are checked after each batch. */
	READ_SLACK = (BATCH_EVENTS + 2) * 4 * VARINT_MAX + NOTE_MAX_SIZE
};

/* In a chunk. A decoder works on a local copy, which can stay in registers. */
struct position {
	const uint8_t *in[COLUMN_COUNT];
	uint64_t time_us;
	uint32_t time_ms;
	uint32_t thread;
};

struct event_input {
	struct chunk_buffer chunk;
	struct position position;
	size_t stack_count;
	uint64_t last_noted_request;
	struct block_table blocks;
	/* The batch. Only its last event can be a note, and it does not part a realloc's halves. */
	size_t event_count;
	struct trace_note note;
	struct trace_event events[BATCH_EVENTS + 1];
};

static ALWAYS_INLINE uint64_t get_number(struct position *at, enum column column)
{
	return varint_get(&at->in[column]);
}

static ALWAYS_INLINE void get_time(struct position *at)
{
	at->time_us += get_number(at, COLUMN_RARE);
	at->time_ms = (uint32_t)(at->time_us / 1000);
}

static ALWAYS_INLINE bool get_note(struct event_input *input, struct position *at,
                                   struct trace_event *event)
{
	const uint8_t *in = at->in[COLUMN_RARE];
	bool sound = note_decode(&in, &input->note, &input->last_noted_request, input->stack_count);

	at->in[COLUMN_RARE] = in;
	*event = (struct trace_event){ .kind = EVENT_NOTE,
		                       .time_us = at->time_us,
		                       .thread = at->thread };
	return sound;
}

static ALWAYS_INLINE bool is_within_rare(const struct event_input *input, const struct position *at)
{
	return at->in[COLUMN_RARE] <= input->chunk.end[COLUMN_RARE];
}

/* Whether a batch that has come to `event` goes on. */
static ALWAYS_INLINE bool batch_goes_on(const struct event_input *input, const struct position *at,
                                        const struct trace_event *event, bool is_resizing)
{
	return at->in[COLUMN_CALLS] < input->chunk.end[COLUMN_CALLS] &&
	       (event < input->events + BATCH_EVENTS || is_resizing);
}

static ALWAYS_INLINE bool add_block(struct event_input *input, const struct trace_block *block)
{
	if (unlikely(!block->request || block->size > TRACE_MAX_BLOCK_SIZE))
		return false;
	block_table_add(&input->blocks, block);
	return true;
}

static ALWAYS_INLINE bool take_block(struct event_input *input, struct last_requests *last,
                                     uint64_t number, struct trace_block *block)
{
	last->freed = decode_freed(last, number);
	return likely(last->freed) && block_table_take(&input->blocks, last->freed, block);
}
