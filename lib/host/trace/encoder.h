/* Turns one process's events into chunks. */
#pragma once

#include "host/trace/event_code.h"
#include "host/trace/format.h"

enum {
	/* Room is checked once for this many events, and the second half of a realloc. */
	RUN_EVENTS = 256,
	FREE_PLACES_LOG2 = 12
};

/* What the encoder predicts from. */
struct predictions {
	struct free_ring ring;
	uint16_t free_places[1 << FREE_PLACES_LOG2]; /* by an address's hash: where it may be in the
	                                                ring */
	uint32_t thread;
	uint32_t lanes_in_use; /* a bit for each; the others are not zeroed yet */
	struct lane lanes[LANE_COUNT];
};

/* Where a chunk goes on. Each run of events has a local copy, which can stay in registers. */
struct chunk_end {
	uint8_t *out[COLUMN_COUNT];
	struct predictions *known;
	struct lane *lane;
};

/* Set the first three, and leave the rest zeroed. */
struct encoder {
	struct trace_writer *writer;
	uint32_t process;
	enum chunk_type type;
	uint64_t time_us;
	struct open_chunk *chunk; /* NULL between chunks */
};

/* Makes room for a run. No other call may come before its end. */
struct chunk_end encoder_begin_run(struct encoder *encoder, uint64_t time_us);
void encoder_end_run(struct encoder *encoder, struct chunk_end end, uint32_t event_count);
/* Each is a run of its own. */
void encoder_allocation(struct encoder *encoder, const struct trace_event *event);
void encoder_note(struct encoder *encoder, uint32_t thread, uint64_t time_us,
                  const struct trace_note *note);
/* Either leaves nothing to free. */
void encoder_flush(struct encoder *encoder);
void encoder_discard(struct encoder *encoder);

static ALWAYS_INLINE void encode_number(struct chunk_end *end, enum column column, uint64_t value)
{
	if (value < 0x80)
		*end->out[column]++ = (uint8_t)(value << 1 | 1);
	else
		end->out[column] = varint_put(end->out[column], value);
}

/* First bytes repeat and are skewed; the others are mostly noise, which would hide that. */
static ALWAYS_INLINE void encode_split(struct chunk_end *end, enum column column, uint64_t value)
{
	uint8_t first = varint_split(&end->out[COLUMN_TAILS], value);

	*end->out[column]++ = first;
}

/* The thread of the events and notes from here on. */
static ALWAYS_INLINE void encode_thread(struct chunk_end *end, uint32_t thread)
{
	struct predictions *known = end->known;

	if (thread == known->thread)
		return;
	known->thread = thread;
	end->lane = &known->lanes[thread % LANE_COUNT];
	if (unlikely(!(known->lanes_in_use >> thread % LANE_COUNT & 1))) {
		known->lanes_in_use |= 1U << thread % LANE_COUNT;
		memset(end->lane, 0, sizeof *end->lane);
	}
	*end->out[COLUMN_CALLS]++ =
		thread < LOW_THREADS ? (uint8_t)(OP_LOW_THREAD + thread) : OP_THREAD;
	if (unlikely(thread >= LOW_THREADS))
		encode_number(end, COLUMN_RARE, thread);
}

static ALWAYS_INLINE void encode_other_stack(struct chunk_end *end, uint32_t stack)
{
	end->out[COLUMN_CALLS] =
		varint_put(end->out[COLUMN_CALLS], zigzag((uint64_t)stack - end->lane->last_stack));
	end->lane->last_stack = stack;
}

static ALWAYS_INLINE uint16_t *free_place_of(struct predictions *known, uint64_t address)
{
	return &known->free_places[address * 0x9E3779B97F4A7C15U >> (64 - FREE_PLACES_LOG2)];
}

static ALWAYS_INLINE void encode_free(struct chunk_end *end, const struct trace_event *event)
{
	struct predictions *known = end->known;
	uint64_t code = encode_freed(end->lane, event->block.request);

	remember_free(end->lane, &known->ring, &event->block);
	*free_place_of(known, event->block.address) = (uint16_t)known->ring.top;
	if (code < NEAR_FREE_CODES && event->call >= CALL_FREE && !event->resized) {
		*end->out[COLUMN_CALLS]++ =
			(uint8_t)(OP_NEAR_FREE + (event->call - CALL_FREE) * NEAR_FREES_PER_CALL +
		                  (event->call_stack ? NEAR_FREE_OTHER_STACK : 0) + code);
	} else {
		*end->out[COLUMN_CALLS]++ = OP_FREE | event->call |
		                            (event->resized ? OP_RESIZED : 0) |
		                            (event->call_stack ? OP_OTHER_STACK : 0);
		encode_split(end, COLUMN_FREED, code);
	}
	if (event->call_stack)
		encode_other_stack(end, event->call_stack);
}

/* For an address that neither of the two likeliest guesses has met. */
static ALWAYS_INLINE uint64_t encode_far_address(struct chunk_end *end, uint64_t last_of_class,
                                                 const struct trace_block *block)
{
	const struct free_ring *ring = &end->known->ring;
	unsigned unit_log2 = address_unit_log2(block->size);
	int64_t delta = (int64_t)(block->address - last_of_class);
	uint64_t by_delta = zigzag((uint64_t)(delta >> unit_log2)) << 1;
	uint32_t place = *free_place_of(end->known, block->address);
	uint64_t by_place = encode_reused(end->lane, ring, place) << 1 | 1;

	if (unlikely(delta & ((1 << unit_log2) - 1))) {
		encode_number(end, COLUMN_RARE, block->address);
		return ADDRESS_UNALIGNED;
	}
	bool is_reused = (ring->addresses[place] == block->address) & (by_place < by_delta);

	end->lane->last_reused = is_reused ? place : end->lane->last_reused;
	return ADDRESS_FIRST_DELTA + (is_reused ? by_place : by_delta);
}

static ALWAYS_INLINE void encode_allocation(struct chunk_end *end, const struct trace_event *event)
{
	const struct trace_block *block = &event->block;
	struct lane *lane = end->lane;
	struct class_history *history = history_of(lane, block->size);

	if (unlikely(event->alignment_log2 || block->request != lane->last_request + 1)) {
		*end->out[COLUMN_CALLS]++ = OP_UNUSUAL;
		encode_number(end, COLUMN_RARE, event->alignment_log2);
		encode_number(end, COLUMN_RARE, zigzag(block->request - lane->last_request - 1));
	}
	lane->last_request = block->request;
	uint8_t op = event->call | (event->resized ? OP_RESIZED : 0);

	if (event->call_stack == lane->last_stack) {
		*end->out[COLUMN_CALLS]++ = op;
	} else {
		*end->out[COLUMN_CALLS]++ = op | OP_OTHER_STACK;
		encode_other_stack(end, event->call_stack);
	}
	end->out[COLUMN_CALLS] = varint_put(end->out[COLUMN_CALLS], block->size);
	bool is_last_freed = block->address == history->freed[history->top & RECENT_FREES];

	if (is_last_freed | (block->address == lane->next_fresh))
		encode_number(end, COLUMN_ADDRESSES,
		              is_last_freed ? ADDRESS_LAST_FREED : ADDRESS_NEXT_FRESH);
	else
		encode_split(end, COLUMN_ADDRESSES,
		             encode_far_address(end, history->last_allocated, block));
	remember_allocation(lane, history, block, is_last_freed);
}
