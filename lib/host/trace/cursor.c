/* Decodes one process's events. */
#include "host/trace/reader_private.h"

#include "host/trace/block_table.h"
#include "host/trace/event_code.h"
#include "host/trace/reader.h"

enum {
	BATCH_EVENTS = 256,
	/* Only COLUMN_CALLS is bounded as it is read; the others are checked after each batch. */
	READ_SLACK = (BATCH_EVENTS + 2) * 4 * VARINT_MAX + NOTE_MAX_SIZE
};

struct position {
	const uint8_t *in[COLUMN_COUNT];
	uint64_t time_us;
	uint32_t time_ms;
	bool threads_vary;
};

struct trace_cursor {
	struct trace *trace;
	uint32_t process;
	enum process_part part;
	uint64_t end_offset;
	size_t next_chunk;
	size_t stack_count;
	bool ended;
	struct chunk_buffer chunk;
	struct position position;
	uint64_t last_noted_request;
	struct block_table blocks;
	struct trace_note note;
	struct lane lanes[LANE_COUNT];
	struct trace_event events[BATCH_EVENTS + 1];
};

struct trace_cursor *cursor_open_before(struct trace *trace, uint32_t process, uint64_t offset)
{
	struct trace_cursor *cursor = xcalloc(1, sizeof *cursor);

	cursor->trace = trace;
	cursor->process = process;
	cursor->end_offset = offset;
	cursor->stack_count = trace_catalog(trace)->stacks.count;
	block_table_init(&cursor->blocks);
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
	block_table_free(&cursor->blocks);
	chunk_buffer_free(&cursor->chunk);
	free(cursor);
}

const struct block_table *trace_cursor_blocks(const struct trace_cursor *cursor)
{
	return &cursor->blocks;
}

static bool is_of_digest(const struct chunk_buffer *chunk)
{
	return chunk->header.type == CHUNK_FOLDED_EVENTS ||
	       chunk->header.type == CHUNK_VERDICT_EVENTS;
}

static bool next_chunk(struct trace_cursor *cursor)
{
	if (!reader_load(cursor->trace, cursor->process, cursor->part, cursor->next_chunk++,
	                 READ_SLACK, &cursor->chunk) ||
	    (cursor->chunk.offset >= cursor->end_offset && !is_of_digest(&cursor->chunk)))
		return false;
	cursor->position = (struct position){ 0 };
	cursor->last_noted_request = 0;
	memcpy(cursor->position.in, cursor->chunk.start, sizeof cursor->position.in);
	memset(cursor->lanes, 0, sizeof cursor->lanes);
	return true;
}

static ALWAYS_INLINE uint64_t get(struct position *at, enum column column)
{
	return varint_get(&at->in[column]);
}

static ALWAYS_INLINE uint32_t get_thread(struct position *at)
{
	return at->threads_vary ? (uint32_t)get(at, COLUMN_THREADS) : 1;
}

static ALWAYS_INLINE bool get_allocation(struct trace_cursor *cursor, struct position *at,
                                         unsigned op, struct lane *lane, struct trace_event *event)
{
	struct trace_block block = { .request = lane->last_request + 1,
		                     .size = get(at, COLUMN_CALLS),
		                     .stack = event->call_stack,
		                     .call = event->call,
		                     .born_ms = at->time_ms };
	struct class_history *history = history_of(lane, block.size);
	uint64_t code = get(at, COLUMN_ADDRESSES);

	if (unlikely(op & OP_UNUSUAL)) {
		uint64_t alignment_log2 = get(at, COLUMN_RARE);

		if (alignment_log2 > TRACE_MAX_ALIGNMENT_LOG2)
			return false;
		event->alignment_log2 = (uint8_t)alignment_log2;
		block.request = lane->last_request + unzigzag(get(at, COLUMN_RARE));
	}
	block.address = unlikely(code == ADDRESS_UNALIGNED) ? get(at, COLUMN_RARE)
	                                                    : decode_address(lane, history, code);
	if (unlikely(!block.request || block.size > TRACE_MAX_BLOCK_SIZE))
		return false;
	remember_allocation(lane, history, &block, code);
	block_table_add(&cursor->blocks, &block);
	event->block = block;
	return true;
}

static ALWAYS_INLINE bool get_event(struct trace_cursor *cursor, struct position *at, unsigned op,
                                    uint32_t thread, struct trace_event *event)
{
	uint64_t stack = get(at, COLUMN_CALLS);
	struct lane *lane = &cursor->lanes[thread % LANE_COUNT];

	if (unlikely(stack >= cursor->stack_count))
		return false;
	event->time_us = at->time_us;
	event->thread = thread;
	event->call_stack = (uint32_t)stack;
	event->kind = op & OP_FREE ? EVENT_FREE : EVENT_ALLOC;
	static_assert(CALL_COUNT == OP_CALL_MASK + 1,
	              "any four bits are a call, so none is checked");
	event->call = op & OP_CALL_MASK;
	event->alignment_log2 = 0;
	event->resized = op & OP_RESIZED;
	if (!(op & OP_FREE))
		return get_allocation(cursor, at, op, lane, event);
	uint64_t request = decode_freed(lane, get(at, COLUMN_FREED));

	if (unlikely(!request || !block_table_take(&cursor->blocks, request, &event->block)))
		return false;
	remember_free(lane, &event->block);
	return true;
}

static ALWAYS_INLINE bool get_note(struct trace_cursor *cursor, struct position *at,
                                   struct trace_event *event)
{
	const uint8_t *in = at->in[COLUMN_RARE];
	bool sound =
		note_decode(&in, &cursor->note, &cursor->last_noted_request, cursor->stack_count);

	at->in[COLUMN_RARE] = in;
	*event = (struct trace_event){ .kind = EVENT_NOTE,
		                       .time_us = at->time_us,
		                       .thread = get_thread(at) };
	return sound;
}

static ALWAYS_INLINE bool skip_later_note(const struct trace_cursor *cursor, struct position *at)
{
	const uint8_t *end = cursor->chunk.end[COLUMN_RARE];
	uint64_t size = get(at, COLUMN_RARE);

	if (at->in[COLUMN_RARE] > end || size > (size_t)(end - at->in[COLUMN_RARE]))
		return false;
	at->in[COLUMN_RARE] += size;
	return true;
}

static ALWAYS_INLINE bool get_setting(struct trace_cursor *cursor, struct position *at, unsigned op)
{
	if (op == OP_THREADS) {
		at->threads_vary = true;
		return true;
	}
	if (op == OP_LATER_NOTE)
		return skip_later_note(cursor, at);
	at->time_us += get(at, COLUMN_RARE);
	at->time_ms = (uint32_t)(at->time_us / 1000);
	return op == OP_TIME && at->in[COLUMN_RARE] <= cursor->chunk.end[COLUMN_RARE];
}

/* Returns false at damage; `batch->count` is then not set. */
static bool decode_batch(struct trace_cursor *cursor, struct trace_batch *batch)
{
	struct position at = cursor->position; /* a local copy can stay in registers */
	const uint8_t *end = cursor->chunk.end[COLUMN_CALLS];
	struct trace_event *event = cursor->events;
	bool resizing = false;

	while (at.in[COLUMN_CALLS] < end && (event < cursor->events + BATCH_EVENTS || resizing)) {
		unsigned op = *at.in[COLUMN_CALLS]++;

		if (unlikely(op == OP_NOTE)) {
			if (!get_note(cursor, &at, event++))
				return false;
			batch->note = &cursor->note;
			break;
		}
		if (unlikely(op & OP_CONTROL)) {
			if (!get_setting(cursor, &at, op))
				return false;
			continue;
		}
		unsigned shape = op & (OP_FREE | OP_RESIZED);

		if (unlikely(resizing != (shape == OP_RESIZED)) ||
		    unlikely(at.threads_vary ? !get_event(cursor, &at, op, get_thread(&at), event)
		                             : !get_event(cursor, &at, op, 1, event)))
			return false;
		event++;
		resizing = shape == (OP_FREE | OP_RESIZED);
	}
	cursor->position = at;
	for (int i = 0; i < COLUMN_COUNT; i++)
		if (cursor->position.in[i] > cursor->chunk.end[i])
			return false;
	batch->count = (size_t)(event - cursor->events);
	return !resizing;
}

bool trace_cursor_next(struct trace_cursor *cursor, struct trace_batch *batch)
{
	*batch = (struct trace_batch){ .events = cursor->events };
	while (!cursor->ended && !batch->count) {
		if (cursor->position.in[COLUMN_CALLS] == cursor->chunk.end[COLUMN_CALLS]) {
			cursor->ended = !next_chunk(cursor);
		} else if (!decode_batch(cursor, batch)) {
			reader_mark_damage(cursor->trace, cursor->chunk.offset);
			cursor->ended = true;
		}
	}
	batch->is_in_digest = is_of_digest(&cursor->chunk);
	return !cursor->ended;
}
