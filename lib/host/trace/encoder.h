/* Turns one process's events into chunks. */
#pragma once

#include "host/trace/format.h"
#include "host/trace/predictions.h"

#include <sys/param.h>

enum {
	/* Room is checked once for this many events, and the second half of a realloc. */
	RUN_EVENTS = 256,
	FREE_PLACES_LOG2 = 12
};

struct encoder_memory {
	struct predictions known;
	/* By an address's hash: where it may be in the ring of frees. */
	uint16_t free_places[1 << FREE_PLACES_LOG2];
};

/* Where a chunk goes on. Each run of events has a local copy, which can stay in registers. */
struct chunk_end {
	uint8_t *out[COLUMN_COUNT];
	struct encoder_memory *memory;
	struct lane *lane;
	uint32_t thread;
	bool slots_ascend;
};

/* Set the first three or four, and leave the rest zeroed. */
struct encoder {
	struct trace_writer *writer;
	uint32_t process;
	enum chunk_type type;
	bool slots_ascend; /* as in the debug heap */
	uint64_t time_us;
	struct open_chunk *chunk;      /* NULL between chunks */
	struct encoder_memory *memory; /* NULL if the next chunk starts afresh */
};

/* Makes room for a run. No other call may come before its end. */
struct chunk_end encoder_begin_run(struct encoder *encoder, uint64_t time_us);
void encoder_end_run(struct encoder *encoder, struct chunk_end end, uint32_t event_count);
/* Each is a run of its own. */
void encoder_allocation(struct encoder *encoder, const struct trace_event *event);
void encoder_note(struct encoder *encoder, uint32_t thread, uint64_t time_us,
                  const struct trace_note *note);
/* Sends the open chunk, if there is one. */
void encoder_flush(struct encoder *encoder);
/* Drops it and the predictions, and so leaves nothing to free. */
void encoder_discard(struct encoder *encoder);

static ALWAYS_INLINE void encode_number(struct chunk_end *end, enum column column, uint64_t value)
{
	end->out[column] = varint_put(end->out[column], value);
}

static ALWAYS_INLINE void encode_split(struct chunk_end *end, enum column column, uint64_t value)
{
	uint8_t first = varint_split(&end->out[COLUMN_TAILS], value);

	*end->out[column]++ = first;
}

/* The thread of the events and notes from here on. */
static ALWAYS_INLINE void encode_thread(struct chunk_end *end, uint32_t thread)
{
	if (thread == end->thread)
		return;
	end->thread = thread;
	end->lane = lane_of(&end->memory->known, thread);
	*end->out[COLUMN_CALLS]++ =
		thread < LOW_THREADS ? (uint8_t)(OP_LOW_THREAD + thread) : OP_THREAD;
	if (unlikely(thread >= LOW_THREADS))
		encode_number(end, COLUMN_RARE, thread);
}

/* True if it is not the expected one, and has been written. */
static ALWAYS_INLINE bool encode_stack(struct chunk_end *end, uint32_t stack)
{
	uint32_t last = end->lane->last_stack;
	struct stack_history *history = stack_history_of(&end->memory->known, last);

	end->lane->last_stack = stack;
	if (likely(history->next_stack == stack))
		return false;
	history->next_stack = stack;
	encode_number(end, COLUMN_CALLS, zigzag((uint64_t)stack - last));
	return true;
}

static ALWAYS_INLINE uint16_t *free_place_of(struct encoder_memory *memory, uint64_t address)
{
	return &memory->free_places[(uint32_t)address * 0x9E3779B1U >> (32 - FREE_PLACES_LOG2)];
}

static ALWAYS_INLINE unsigned encode_freeing_call(struct chunk_end *end,
                                                  const struct trace_event *event)
{
	if (likely(event->resized ? event->call == CALL_REALLOC : event->call >= CALL_FREE))
		return event->resized ? OP_CALL_RESIZES : event->call - CALL_FREE;
	*end->out[COLUMN_CALLS]++ = OP_ODD_FREE;
	encode_number(end, COLUMN_RARE, 2U * event->call + event->resized);
	return 0;
}

static ALWAYS_INLINE void encode_free(struct chunk_end *end, const struct trace_event *event)
{
	struct predictions *known = &end->memory->known;
	uint64_t number = encode_freed(&end->lane->last, event->block.request);
	unsigned call = encode_freeing_call(end, event);
	uint8_t *op = end->out[COLUMN_CALLS]++;
	enum free_stack_code stack = FREE_WITHOUT_STACK;

	end->lane->last.freed = event->block.request;
	if (number >= OP_FAR_FREE) {
		encode_split(end, COLUMN_FREED, number - OP_FAR_FREE);
		number = OP_FAR_FREE;
	}
	if (event->call_stack)
		stack = encode_stack(end, event->call_stack) ? FREE_WITH_OTHER_STACK
		                                             : FREE_WITH_EXPECTED_STACK;
	*op = (uint8_t)((stack << OP_STACK_SHIFT) + (call << OP_CALL_SHIFT) + number);
	if (end->slots_ascend)
		return;
	remember_freed_address(known, end->lane, &event->block);
	*free_place_of(end->memory, event->block.address) = (uint16_t)known->ring_top;
}

static ALWAYS_INLINE enum shape_code encode_shape(struct chunk_end *end,
                                                  const struct trace_event *event)
{
	struct stack_history *history = stack_history_of(&end->memory->known, event->call_stack);
	uint64_t shape = shape_of(event->block.size, event->call);

	if (likely(shape == history->shape))
		return SHAPE_SAME;
	bool is_other_call = (shape ^ history->shape) % CALL_COUNT;

	history->shape = (uint32_t)shape;
	if (unlikely(is_other_call))
		*end->out[COLUMN_CALLS]++ = event->call;
	encode_number(end, COLUMN_CALLS, event->block.size);
	return is_other_call ? SHAPE_OTHER_CALL : SHAPE_OTHER_SIZE;
}

/* For an address that no guess has met, and that is not among its class's last frees. */
static ALWAYS_INLINE enum address_code
encode_far_address(struct chunk_end *end, uint64_t last_of_class, const struct trace_block *block)
{
	const struct predictions *known = &end->memory->known;
	unsigned unit_log2 = address_unit_log2(block->size);
	int64_t distance = (int64_t)(block->address - last_of_class);
	uint64_t number = zigzag((uint64_t)(distance >> unit_log2)) + 1;
	bool is_reused = false;

	if (unlikely(distance & ((1 << unit_log2) - 1))) {
		encode_number(end, COLUMN_RARE, block->address);
		number = 0;
	} else if (!end->slots_ascend) {
		uint32_t place = *free_place_of(end->memory, block->address);
		uint64_t by_place = SEARCHED_FREES + encode_reused(known, end->lane, place);

		is_reused = (known->ring[place] == block->address) &
		            (by_place < number + SEARCHED_FREES);
		end->lane->last_reused = is_reused ? place : end->lane->last_reused;
		number = is_reused ? by_place : number;
	}
	encode_split(end, COLUMN_ADDRESSES, number);
	return is_reused ? ADDRESS_REUSED : ADDRESS_DISTANT;
}

/* False if it is not just below the top of its class's frees. */
static ALWAYS_INLINE bool encode_depth(struct chunk_end *end, struct class_history *history,
                                       uint64_t address)
{
	size_t count = MIN(freed_count(history), (size_t)SEARCHED_FREES);

	for (size_t depth = 1; depth < count; depth++) {
		if (*(history->freed_end - 1 - depth) == address) {
			take_freed_address(history, depth);
			*end->out[COLUMN_ADDRESSES]++ = (uint8_t)depth;
			return true;
		}
	}
	return false;
}

static ALWAYS_INLINE enum address_code encode_address(struct chunk_end *end,
                                                      const struct trace_block *block)
{
	struct class_history *history = class_history_of(end->lane, block->size, end->slots_ascend);
	enum address_code code;

	if (end->slots_ascend) {
		code = block->address == history->last_placed + history->last_step
		               ? ADDRESS_EXPECTED
		               : encode_far_address(end, history->last_placed, block);
	} else if (likely(freed_count(history) && history->freed_end[-1] == block->address)) {
		take_freed_address(history, 0);
		return ADDRESS_EXPECTED;
	} else if (block->address == end->lane->next_fresh) {
		code = ADDRESS_FRESH;
	} else if (encode_depth(end, history, block->address)) {
		return ADDRESS_REUSED;
	} else {
		code = encode_far_address(end, history->last_placed, block);
	}
	remember_placed(end->lane, history, block, end->slots_ascend);
	return code;
}

/* Whether it is resized follows from the free before it. */
static ALWAYS_INLINE void encode_allocation(struct chunk_end *end, const struct trace_event *event)
{
	uint64_t skipped = event->block.request - end->lane->last.allocated - 1;

	if (unlikely(event->alignment_log2 || skipped)) {
		*end->out[COLUMN_CALLS]++ = OP_UNUSUAL;
		encode_number(end, COLUMN_RARE, event->alignment_log2);
		encode_number(end, COLUMN_RARE, zigzag(skipped));
	}
	end->lane->last.allocated = event->block.request;
	uint8_t *op = end->out[COLUMN_CALLS]++;
	unsigned bits = encode_stack(end, event->call_stack) ? OP_OTHER_STACK : 0;

	bits += encode_shape(end, event) << OP_SHAPE_SHIFT;
	*op = (uint8_t)(bits + encode_address(end, &event->block));
}
