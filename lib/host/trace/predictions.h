/* What a process's next event is expected to be. The writer and the reader learn the same. */
#pragma once

#include "host/trace/event_code.h"

enum {
	STACK_HISTORIES = 1 << 13,
	FREE_RING_SIZE = 4096,
	/* glibc moves 7 blocks at a time into a thread's cache, which turns their order round. */
	SEARCHED_FREES = 16,
	SHAPE_CALL_BITS = 4
};

static_assert(CALL_COUNT == 1 << SHAPE_CALL_BITS, "any four bits are a call, so none is checked");

/* Of the blocks of one size. */
struct class_history {
	uint64_t *freed, *freed_end, *room_end; /* a stack of addresses */
	uint64_t last_placed, last_step;        /* of those that did not come from there */
};

/* What is remembered of one thread, or of several that share a lane. */
struct lane {
	struct last_requests last;
	uint64_t next_fresh;
	uint32_t last_stack;
	uint32_t last_reused; /* a place in the ring of frees */
	struct class_history classes[CLASS_COUNT];
};

/* Of the last event with a stack that has these low bits. */
struct stack_history {
	uint32_t next_stack;
	uint32_t shape; /* cut to these bits */
};

/* Starts zeroed. */
struct predictions {
	struct lane *lanes[LANE_COUNT]; /* NULL until used */
	/* A block of any size mostly begins where a freed one did, and in much their order. */
	uint32_t ring_top;
	uint64_t ring[FREE_RING_SIZE];
	struct stack_history stacks[STACK_HISTORIES];
};

void predictions_free(struct predictions *known);
struct lane *predictions_add_lane(struct predictions *known, uint32_t thread);
void predictions_make_room(const struct lane *lane, struct class_history *history);

static ALWAYS_INLINE struct lane *lane_of(struct predictions *known, uint32_t thread)
{
	struct lane *lane = known->lanes[thread % LANE_COUNT];

	return likely(lane) ? lane : predictions_add_lane(known, thread);
}

static ALWAYS_INLINE struct stack_history *stack_history_of(struct predictions *known,
                                                            uint32_t stack)
{
	return &known->stacks[stack % STACK_HISTORIES];
}

static ALWAYS_INLINE uint64_t shape_of(uint64_t size, unsigned call)
{
	return size << SHAPE_CALL_BITS | call;
}

/* Slots ascend in the debug heap. */
static ALWAYS_INLINE struct class_history *class_history_of(struct lane *lane, uint64_t size,
                                                            bool slots_ascend)
{
	uint64_t count = slots_ascend ? guarded_granules(size) : granules(size);

	return &lane->classes[class_of_granules(count)];
}

/* Not if slots ascend. */
static ALWAYS_INLINE void remember_freed_address(struct predictions *known, struct lane *lane,
                                                 const struct trace_block *block)
{
	struct class_history *history = class_history_of(lane, block->size, false);

	if (unlikely(history->freed_end == history->room_end))
		predictions_make_room(lane, history);
	*history->freed_end++ = block->address;
	known->ring_top = (known->ring_top + 1) % FREE_RING_SIZE;
	known->ring[known->ring_top] = block->address;
}

static ALWAYS_INLINE size_t freed_count(const struct class_history *history)
{
	return (size_t)(history->freed_end - history->freed);
}

/* Takes the address that has `depth` others above it, and turns those round. */
static ALWAYS_INLINE uint64_t take_freed_address(struct class_history *history, size_t depth)
{
	uint64_t *high = --history->freed_end;

	for (uint64_t *low = high - depth; low < high; low++, high--) {
		uint64_t address = *low;

		*low = *high;
		*high = address;
	}
	return *history->freed_end;
}

/* For a block whose address was not taken from its class's frees. */
static ALWAYS_INLINE void remember_placed(struct lane *lane, struct class_history *history,
                                          const struct trace_block *block, bool slots_ascend)
{
	if (slots_ascend)
		history->last_step = block->address - history->last_placed;
	else
		lane->next_fresh = block->address + 16 * granules(block->size);
	history->last_placed = block->address;
}

/* A place in the ring is named by its distance from the top or from the lane's last one. */
static inline uint64_t encode_reused(const struct predictions *known, const struct lane *lane,
                                     uint32_t place)
{
	int64_t step = (place - lane->last_reused + FREE_RING_SIZE / 2) % FREE_RING_SIZE;
	uint64_t from_top = (uint64_t)((known->ring_top - place) % FREE_RING_SIZE) << 1;
	uint64_t from_last = zigzag((uint64_t)(step - FREE_RING_SIZE / 2)) << 1 | 1;

	return from_top < from_last ? from_top : from_last;
}

static inline uint32_t decode_reused(const struct predictions *known, const struct lane *lane,
                                     uint64_t code)
{
	return (code & 1 ? lane->last_reused + unzigzag(code >> 1)
	                 : known->ring_top - (code >> 1)) %
	       FREE_RING_SIZE;
}
