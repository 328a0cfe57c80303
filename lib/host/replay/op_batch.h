/*
 * Gathers operations by lane, gives blocks their slots, and orders the lanes where a block passes
 * between them. Every wait is for something earlier in the trace, so lanes cannot deadlock.
 */
#pragma once

#include "host/replay/protocol.h"
#include "host/util/memory.h"
#include "shared/base/compiler.h"

enum {
	MAX_OPS_PER_CALL = 8 /* the most that one call adds, with its waits and signals */
};

struct op_batch_lane {
	ARRAY(struct op) ops;
	ARRAY(uint64_t) requests;
	ARRAY(uint32_t) free_slots;
	/*
	 * An epoch counts the lane's OP_SIGNALs, and one more for each batch closed. These are the
	 * present one, and the one at which this batch began.
	 */
	uint64_t epoch, first_epoch;
	uint64_t *awaited; /* by lane: the latest epoch that this one has waited for */
	/*
	 * Bytes of this lane's blocks that other lanes have freed since the checkpoint. That is the
	 * epoch of one such lane, which this one will wait for so as not to run far ahead.
	 */
	uint64_t lent_bytes, checkpoint_epoch;
	uint32_t checkpoint_lane;
};

struct op_batch {
	struct shared_area *area;
	struct op_batch_lane *lanes;
	size_t op_count;
	ARRAY(uint32_t) spare_slots;
	uint32_t slots_used;
};

/* How many operations a batch should hold for a heap of so many blocks. */
uint64_t op_batch_best_size(uint64_t live_blocks, bool is_timed);
/* The slots that a batch of this area can need for so many live blocks. */
uint64_t op_batch_slots_needed(const struct shared_area *area, uint64_t live_blocks);
void op_batch_init(struct op_batch *batch, struct shared_area *area);
void op_batch_free(struct op_batch *batch);

/* False if the area has no slot left. */
bool op_batch_refill_slots(struct op_batch *batch, struct op_batch_lane *lane);
/* Before `taker` releases a block of `size` bytes that `giver` allocated in `epoch`. */
void op_batch_hand_over(struct op_batch *batch, uint32_t giver, uint64_t epoch, uint32_t taker,
                        uint64_t size);
/* Copies the operations to the area, and starts the next batch. */
void op_batch_close(struct op_batch *batch);

static inline void op_batch_add(struct op_batch *batch, uint32_t lane, struct op op,
                                uint64_t request)
{
	array_push(&batch->lanes[lane].ops, op);
	array_push(&batch->lanes[lane].requests, request);
	batch->op_count++;
}
