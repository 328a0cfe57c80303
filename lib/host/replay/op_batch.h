/*
 * Gathers operations by lane, gives blocks their slots, and orders the lanes where a block passes
 * between them. Every wait is for something earlier in the trace, so lanes cannot deadlock.
 */
#pragma once

#include "host/replay/protocol.h"
#include "host/util/memory.h"
#include "shared/base/compiler.h"

enum {
	WINDOW_STEP_OPS = 8 /* the most that one call adds, with its waits and signals */
};

struct window_lane {
	ARRAY(struct op) ops;
	ARRAY(uint64_t) requests;
	ARRAY(uint32_t) free_slots;
	/* Signals so far, and as the window began. Closing a window counts as one. */
	uint64_t epoch, first_epoch;
	uint64_t *awaited; /* by lane: the latest epoch that this one has waited for */
	/* Bytes that others have freed since the checkpoint: a moment in one of their lanes. */
	uint64_t lent_bytes, checkpoint_epoch;
	uint32_t checkpoint_lane;
};

struct window {
	struct stage *stage;
	struct window_lane *lanes;
	size_t op_count;
	ARRAY(uint32_t) spare_slots;
	uint32_t slots_used;
};

/* How many operations a window should hold for a heap of so many blocks. */
uint64_t window_best_size(uint64_t live_blocks, bool is_timed);
/* The slots that a window of this stage can need for so many live blocks. */
uint64_t window_slots_needed(const struct stage *stage, uint64_t live_blocks);
void window_init(struct window *window, struct stage *stage);
void window_free(struct window *window);

/* False if the stage has no slot left. */
bool window_refill_slots(struct window *window, struct window_lane *lane);
/* Before `taker` releases a block of `size` bytes that `giver` allocated in `epoch`. */
void window_hand_over(struct window *window, uint32_t giver, uint64_t epoch, uint32_t taker,
                      uint64_t size);
/* Copies the operations to the stage, and starts the next window. */
void window_close(struct window *window);

static inline void window_add(struct window *window, uint32_t lane, struct op op, uint64_t request)
{
	array_push(&window->lanes[lane].ops, op);
	array_push(&window->lanes[lane].requests, request);
	window->op_count++;
}
