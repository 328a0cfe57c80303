#include "host/trace/encoder.h"

#include "host/trace/writer_private.h"

#include <sys/param.h>

enum {
	COLUMN_SIZE = 224 << 10,
	EVENT_MAX_SIZE = 5 * VARINT_MAX,
	COLUMN_ROOM = COLUMN_SIZE + (RUN_EVENTS + 2) * EVENT_MAX_SIZE + NOTE_MAX_SIZE
};

struct open_chunk {
	struct chunk_end end;
	uint64_t time_us;
	bool is_full;
	uint32_t full_size; /* of a column */
	uint32_t event_count, error_count;
	uint64_t last_noted_request;
	uint8_t columns[COLUMN_COUNT][COLUMN_ROOM];
};

static uint32_t column_size(const struct open_chunk *chunk, int column)
{
	return (uint32_t)(chunk->end.out[column] - chunk->columns[column]);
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
	encoder->chunk = NULL;
	writer_add_chunk(encoder->writer, &raw);
	/* Under a limit on the file's size, a fold may make any chunk the first. */
	if (writer_file(encoder->writer)->column_limit != UINT64_MAX)
		encoder_discard(encoder);
}

void encoder_discard(struct encoder *encoder)
{
	if (encoder->memory)
		predictions_free(&encoder->memory->known);
	free(encoder->memory);
	free(encoder->chunk);
	encoder->memory = NULL;
	encoder->chunk = NULL;
}

static struct open_chunk *new_chunk(struct encoder *encoder)
{
	struct open_chunk *chunk = xmalloc(sizeof *chunk);
	uint8_t start = START_CONTINUED;

	if (!encoder->memory) {
		encoder->memory = xcalloc(1, sizeof *encoder->memory);
		start = encoder->slots_ascend ? START_ASCENDING : START_REUSING;
	}
	memset(chunk, 0, offsetof(struct open_chunk, columns));
	/* Events are of thread 1 until another is named. */
	chunk->end = (struct chunk_end){ .memory = encoder->memory,
		                         .lane = lane_of(&encoder->memory->known, 1),
		                         .thread = 1,
		                         .slots_ascend = encoder->slots_ascend };
	for (int i = 0; i < COLUMN_COUNT; i++)
		chunk->end.out[i] = chunk->columns[i];
	*chunk->end.out[COLUMN_CALLS]++ = start;
	chunk->full_size = (uint32_t)MIN(writer_file(encoder->writer)->column_limit, COLUMN_SIZE);
	return chunk;
}

struct chunk_end encoder_begin_run(struct encoder *encoder, uint64_t time_us)
{
	if (encoder->chunk && encoder->chunk->is_full)
		encoder_flush(encoder);
	if (!encoder->chunk)
		encoder->chunk = new_chunk(encoder);
	struct open_chunk *chunk = encoder->chunk;

	encoder->time_us = MAX(encoder->time_us, time_us);
	if (encoder->time_us != chunk->time_us) {
		*chunk->end.out[COLUMN_CALLS]++ = OP_TIME;
		encode_number(&chunk->end, COLUMN_RARE, encoder->time_us - chunk->time_us);
		chunk->time_us = encoder->time_us;
	}
	return chunk->end;
}

void encoder_end_run(struct encoder *encoder, struct chunk_end end, uint32_t event_count)
{
	struct open_chunk *chunk = encoder->chunk;

	chunk->end = end;
	chunk->event_count += event_count;
	for (int i = 0; i < COLUMN_COUNT; i++)
		chunk->is_full |= column_size(chunk, i) >= chunk->full_size;
}

void encoder_allocation(struct encoder *encoder, const struct trace_event *event)
{
	struct chunk_end end = encoder_begin_run(encoder, event->time_us);

	encode_thread(&end, event->thread);
	encode_allocation(&end, event);
	encoder_end_run(encoder, end, 1);
}

void encoder_note(struct encoder *encoder, uint32_t thread, uint64_t time_us,
                  const struct trace_note *note)
{
	struct chunk_end end = encoder_begin_run(encoder, time_us);
	struct open_chunk *chunk = encoder->chunk;

	encode_thread(&end, thread);
	*end.out[COLUMN_CALLS]++ = OP_NOTE;
	end.out[COLUMN_RARE] = note_encode(end.out[COLUMN_RARE], note, &chunk->last_noted_request);
	chunk->error_count += note->kind == NOTE_ERROR;
	encoder_end_run(encoder, end, 0);
}
