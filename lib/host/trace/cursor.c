/* Goes through one process's chunks of events. */
#include "host/trace/decoder.h"
#include "host/trace/old_decoder.h"
#include "host/trace/reader.h"

struct trace_cursor {
	struct trace *trace;
	uint32_t process;
	enum process_part part;
	uint64_t end_offset;
	size_t next_chunk;
	bool ended;
	struct decoder decoder;
	struct event_input input;
	struct old_decoder old_decoder;
};

struct trace_cursor *cursor_open_before(struct trace *trace, uint32_t process, uint64_t offset)
{
	struct trace_cursor *cursor = xmalloc(sizeof *cursor);

	memset(cursor, 0, offsetof(struct trace_cursor, input.events));
	cursor->trace = trace;
	cursor->process = process;
	cursor->end_offset = offset;
	cursor->input.stack_count = trace_catalog(trace)->stacks.count;
	block_table_init(&cursor->input.blocks);
	return cursor;
}

struct trace_cursor *trace_cursor_open(struct trace *trace, uint32_t process)
{
	return cursor_open_before(trace, process, UINT64_MAX);
}

struct trace_cursor *trace_cursor_open_verdict(struct trace *trace, uint32_t process)
{
	struct trace_cursor *cursor = trace_cursor_open(trace, process);

	cursor->part = PART_VERDICT;
	return cursor;
}

void trace_cursor_close(struct trace_cursor *cursor)
{
	decoder_free(&cursor->decoder);
	block_table_free(&cursor->input.blocks);
	chunk_buffer_free(&cursor->input.chunk);
	free(cursor);
}

const struct block_table *trace_cursor_blocks(const struct trace_cursor *cursor)
{
	return &cursor->input.blocks;
}

static bool is_of_digest(const struct chunk_buffer *chunk)
{
	return chunk->header.type == CHUNK_FOLDED_EVENTS ||
	       chunk->header.type == CHUNK_VERDICT_EVENTS;
}

static bool load_chunk(struct trace_cursor *cursor)
{
	struct chunk_buffer *chunk = &cursor->input.chunk;

	return reader_load(cursor->trace, cursor->process, cursor->part, cursor->next_chunk++,
	                   READ_SLACK, chunk) &&
	       (chunk->offset < cursor->end_offset || is_of_digest(chunk));
}

/* This and the next give false at damage. */
static bool begin_chunk(struct trace_cursor *cursor)
{
	struct event_input *input = &cursor->input;

	input->position = (struct position){ .thread = 1 };
	input->last_noted_request = 0;
	memcpy(input->position.in, input->chunk.start, sizeof input->position.in);
	if (input->chunk.header.type != CHUNK_OLD_EVENTS)
		return decoder_begin_chunk(&cursor->decoder, input);
	memset(&cursor->old_decoder, 0, sizeof cursor->old_decoder);
	return true;
}

static bool read_batch(struct trace_cursor *cursor, struct trace_batch *batch)
{
	struct event_input *input = &cursor->input;
	bool sound = input->chunk.header.type == CHUNK_OLD_EVENTS
	                     ? old_decoder_read_batch(&cursor->old_decoder, input)
	                     : decoder_read_batch(&cursor->decoder, input);

	for (int i = 0; i < COLUMN_COUNT; i++)
		sound = sound && input->position.in[i] <= input->chunk.end[i];
	batch->count = sound ? input->event_count : 0;
	if (batch->count && batch->events[batch->count - 1].kind == EVENT_NOTE)
		batch->note = &input->note;
	return sound;
}

bool trace_cursor_next(struct trace_cursor *cursor, struct trace_batch *batch)
{
	const struct event_input *input = &cursor->input;

	*batch = (struct trace_batch){ .events = input->events };
	while (!cursor->ended && !batch->count) {
		bool needs_chunk =
			input->position.in[COLUMN_CALLS] == input->chunk.end[COLUMN_CALLS];

		if (needs_chunk && !load_chunk(cursor)) {
			cursor->ended = true;
		} else if (needs_chunk ? !begin_chunk(cursor) : !read_batch(cursor, batch)) {
			reader_mark_damage(cursor->trace, input->chunk.offset);
			cursor->ended = true;
		}
	}
	batch->is_in_digest = is_of_digest(&input->chunk);
	return !cursor->ended;
}
