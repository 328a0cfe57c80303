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
	uint32_t thread;
	uint8_t alignment_log2; /* of the next allocation */
	bool names_each_thread; /* in the old code */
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
	struct trace_event events[BATCH_EVENTS + 1];
	struct free_ring ring;
	struct lane lanes[LANE_COUNT];
};

struct trace_cursor *cursor_open_before(struct trace *trace, uint32_t process, uint64_t offset)
{
	struct trace_cursor *cursor = xmalloc(sizeof *cursor);

	memset(cursor, 0, offsetof(struct trace_cursor, events));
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
	cursor->position = (struct position){ .thread = 1 };
	cursor->last_noted_request = 0;
	memcpy(cursor->position.in, cursor->chunk.start, sizeof cursor->position.in);
	memset(&cursor->ring, 0, sizeof cursor->ring);
	memset(cursor->lanes, 0, sizeof cursor->lanes);
	return true;
}

static ALWAYS_INLINE uint64_t get(struct position *at, enum column column)
{
	return varint_get(&at->in[column]);
}

/* The old code has all of the number in the column. */
static ALWAYS_INLINE uint64_t get_split(struct position *at, enum column column, bool is_old)
{
	return is_old ? get(at, column) : varint_join(*at->in[column]++, &at->in[COLUMN_TAILS]);
}

static ALWAYS_INLINE uint32_t get_thread(struct position *at, bool is_old)
{
	return is_old && at->names_each_thread ? (uint32_t)get(at, COLUMN_OLD_THREADS) : at->thread;
}

static ALWAYS_INLINE bool get_unusual(struct position *at, struct lane *lane)
{
	uint64_t alignment_log2 = get(at, COLUMN_RARE);

	at->alignment_log2 = (uint8_t)alignment_log2;
	lane->last_request += unzigzag(get(at, COLUMN_RARE));
	return alignment_log2 <= TRACE_MAX_ALIGNMENT_LOG2;
}

static ALWAYS_INLINE uint64_t get_address(struct trace_cursor *cursor, struct position *at,
                                          struct lane *lane, uint64_t size, uint64_t code,
                                          bool is_old)
{
	const struct class_history *history = history_of(lane, size);
	uint64_t far = code - ADDRESS_FIRST_DELTA;

	if (code <= ADDRESS_NEXT_FRESH)
		return code ? lane->next_fresh : history->freed[history->top & RECENT_FREES];
	if (unlikely(code == ADDRESS_UNALIGNED))
		return get(at, COLUMN_RARE);
	if (is_old)
		return history->last_allocated + (unzigzag(far) << 3);
	if (!(far & 1))
		return history->last_allocated + (unzigzag(far >> 1) << address_unit_log2(size));
	lane->last_reused = decode_reused(lane, &cursor->ring, far >> 1);
	return cursor->ring.addresses[lane->last_reused];
}

static ALWAYS_INLINE bool get_allocation(struct trace_cursor *cursor, struct position *at,
                                         unsigned op, struct lane *lane, struct trace_event *event,
                                         bool is_old)
{
	if (is_old && unlikely(op & OP_OLD_UNUSUAL)) {
		if (!get_unusual(at, lane))
			return false;
		lane->last_request--;
	}
	struct trace_block block = { .request = ++lane->last_request,
		                     .size = get(at, COLUMN_CALLS),
		                     .stack = event->call_stack,
		                     .call = event->call,
		                     .born_ms = at->time_ms };
	uint64_t code = get_split(at, COLUMN_ADDRESSES, is_old);

	block.address = get_address(cursor, at, lane, block.size, code, is_old);
	if (unlikely(!block.request || block.size > TRACE_MAX_BLOCK_SIZE))
		return false;
	remember_allocation(lane, history_of(lane, block.size), &block, code == ADDRESS_LAST_FREED);
	if (is_old)
		lane->next_fresh = block.address + 16 * granules(block.size);
	block_table_add(&cursor->blocks, &block);
	event->block = block;
	event->alignment_log2 = at->alignment_log2;
	at->alignment_log2 = 0;
	return true;
}

static ALWAYS_INLINE uint64_t get_stack(struct position *at, unsigned op, struct lane *lane,
                                        bool is_old)
{
	if (is_old)
		return get(at, COLUMN_CALLS);
	if (!(op & OP_OTHER_STACK))
		return op & OP_FREE ? 0 : lane->last_stack;
	return lane->last_stack += (uint32_t)unzigzag(get(at, COLUMN_CALLS));
}

static ALWAYS_INLINE bool get_event(struct trace_cursor *cursor, struct position *at, unsigned op,
                                    struct trace_event *event, bool is_old)
{
	bool is_near_free = op >= OP_NEAR_FREE;
	unsigned near = op - OP_NEAR_FREE;

	if (is_near_free)
		op = OP_FREE | (CALL_FREE + near / NEAR_FREES_PER_CALL) |
		     (near & NEAR_FREE_OTHER_STACK ? OP_OTHER_STACK : 0);
	uint32_t thread = get_thread(at, is_old);
	struct lane *lane = &cursor->lanes[thread % LANE_COUNT];
	uint64_t stack = get_stack(at, op, lane, is_old);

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
		return get_allocation(cursor, at, op, lane, event, is_old);
	uint64_t request = decode_freed(lane, is_near_free ? near % NEAR_FREE_CODES
	                                                   : get_split(at, COLUMN_FREED, is_old));

	if (unlikely(!request || !block_table_take(&cursor->blocks, request, &event->block)))
		return false;
	remember_free(lane, &cursor->ring, &event->block);
	return true;
}

static ALWAYS_INLINE bool get_note(struct trace_cursor *cursor, struct position *at,
                                   struct trace_event *event, bool is_old)
{
	const uint8_t *in = at->in[COLUMN_RARE];
	bool sound =
		note_decode(&in, &cursor->note, &cursor->last_noted_request, cursor->stack_count);

	at->in[COLUMN_RARE] = in;
	*event = (struct trace_event){ .kind = EVENT_NOTE,
		                       .time_us = at->time_us,
		                       .thread = get_thread(at, is_old) };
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

static ALWAYS_INLINE bool get_setting(struct trace_cursor *cursor, struct position *at, unsigned op,
                                      bool is_old)
{
	bool sound = true;

	if (!is_old && op >= OP_LOW_THREAD) {
		at->thread = op - OP_LOW_THREAD;
	} else if (is_old && op == OP_OLD_THREADS) {
		at->names_each_thread = true;
	} else if (op == OP_THREAD) {
		at->thread = (uint32_t)get(at, COLUMN_RARE);
	} else if (!is_old && op == OP_UNUSUAL) {
		sound = get_unusual(at, &cursor->lanes[at->thread % LANE_COUNT]);
	} else if (op == OP_TIME) {
		at->time_us += get(at, COLUMN_RARE);
		at->time_ms = (uint32_t)(at->time_us / 1000);
	} else {
		sound = op == OP_LATER_NOTE && skip_later_note(cursor, at);
	}
	return sound && at->in[COLUMN_RARE] <= cursor->chunk.end[COLUMN_RARE];
}

/* Returns false at damage; `batch->count` is then not set. */
static ALWAYS_INLINE bool decode_batch(struct trace_cursor *cursor, struct trace_batch *batch,
                                       bool is_old)
{
	struct position at = cursor->position; /* a local copy can stay in registers */
	const uint8_t *end = cursor->chunk.end[COLUMN_CALLS];
	struct trace_event *event = cursor->events;
	bool resizing = false;

	while (at.in[COLUMN_CALLS] < end && (event < cursor->events + BATCH_EVENTS || resizing)) {
		unsigned op = *at.in[COLUMN_CALLS]++;

		if (unlikely(op == OP_NOTE)) {
			if (!get_note(cursor, &at, event++, is_old))
				return false;
			batch->note = &cursor->note;
			break;
		}
		if (unlikely(op >= OP_CONTROL && (is_old || op < OP_NEAR_FREE))) {
			if (!get_setting(cursor, &at, op, is_old))
				return false;
			continue;
		}
		unsigned shape = op >= OP_NEAR_FREE ? OP_FREE : op & (OP_FREE | OP_RESIZED);

		if (unlikely(resizing != (shape == OP_RESIZED)) ||
		    unlikely(!get_event(cursor, &at, op, event, is_old)))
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
		} else if (cursor->chunk.header.type == CHUNK_OLD_EVENTS
		                   ? !decode_batch(cursor, batch, true)
		                   : !decode_batch(cursor, batch, false)) {
			reader_mark_damage(cursor->trace, cursor->chunk.offset);
			cursor->ended = true;
		}
	}
	batch->is_in_digest = is_of_digest(&cursor->chunk);
	return !cursor->ended;
}
