#include "host/replay/op_batch.h"

#include "shared/base/invariant.h"

#include <sys/param.h>

enum {
	SMALLEST_BATCH = 1 << 17,
	LARGEST_BATCH = 1 << 22,
	/*
	 * Decoding a batch drives the replayed heap out of the caches. With this many operations
	 * for each live block, refilling them is a small part of the time.
	 */
	OPS_PER_LIVE_BLOCK = 256,
	/* Lanes take slots by whole cache lines, and keep some from batch to batch. */
	SLOT_GROUP = 64,
	SLOTS_KEPT = 16 * SLOT_GROUP,
	/*
	 * Unchecked, a producer would run a whole batch ahead of its consumer, and the replay
	 * would need memory that the program never did. It stays within twice this.
	 */
	LEAD_BYTES = 128 << 10,
	BLOCK_OVERHEAD = 16
};

uint64_t op_batch_best_size(uint64_t live_blocks, bool is_timed)
{
	uint64_t size = is_timed ? live_blocks * OPS_PER_LIVE_BLOCK : 0;

	return MIN(MAX(size, (uint64_t)SMALLEST_BATCH), (uint64_t)LARGEST_BATCH);
}

uint64_t op_batch_slots_needed(const struct shared_area *area, uint64_t live_blocks)
{
	uint64_t in_transit = area->lane_count > 1 ? area->op_capacity : 0;

	return live_blocks + in_transit + (uint64_t)area->lane_count * (SLOTS_KEPT + SLOT_GROUP);
}

void op_batch_init(struct op_batch *batch, struct shared_area *area)
{
	*batch = (struct op_batch){ .area = area };
	batch->lanes = xcalloc(area->lane_count, sizeof *batch->lanes);
	for (uint32_t i = 0; i < area->lane_count; i++)
		batch->lanes[i].awaited = xcalloc(area->lane_count, sizeof(uint64_t));
	if (area->lane_count > 1)
		return;
	/* With only one lane, operations are gathered straight in the shared area. */
	batch->lanes->ops.items = area_ops(area);
	batch->lanes->requests.items = area_requests(area);
	batch->lanes->ops.capacity = batch->lanes->requests.capacity = area->op_capacity;
}

void op_batch_free(struct op_batch *batch)
{
	for (uint32_t i = 0; i < batch->area->lane_count; i++) {
		if (batch->area->lane_count > 1) {
			array_free(&batch->lanes[i].ops);
			array_free(&batch->lanes[i].requests);
		}
		array_free(&batch->lanes[i].free_slots);
		free(batch->lanes[i].awaited);
	}
	array_free(&batch->spare_slots);
	free(batch->lanes);
}

bool op_batch_refill_slots(struct op_batch *batch, struct op_batch_lane *lane)
{
	while (batch->spare_slots.count && lane->free_slots.count < SLOT_GROUP)
		array_push(&lane->free_slots, batch->spare_slots.items[--batch->spare_slots.count]);
	if (lane->free_slots.count)
		return true;
	if ((uint64_t)batch->slots_used + SLOT_GROUP > batch->area->slot_count)
		return false;
	batch->slots_used += SLOT_GROUP;
	for (uint32_t i = 1; i <= SLOT_GROUP; i++)
		array_push(&lane->free_slots, batch->slots_used - i);
	return true;
}

static void add_signal(struct op_batch *batch, uint32_t index)
{
	struct op_batch_lane *lane = &batch->lanes[index];

	lane->epoch++;
	op_batch_add(batch, index,
	             (struct op){ .code = OP_SIGNAL, .size = lane->epoch - lane->first_epoch }, 0);
}

static void add_wait(struct op_batch *batch, uint32_t waiter, uint32_t other, uint64_t epoch)
{
	struct op_batch_lane *lane = &batch->lanes[other];
	uint64_t *awaited = &batch->lanes[waiter].awaited[other];

	if (epoch <= lane->first_epoch || epoch <= *awaited)
		return;
	if (epoch > lane->epoch)
		add_signal(batch, other);
	*awaited = epoch;
	op_batch_add(
		batch, waiter,
		(struct op){ .code = OP_WAIT, .slot = other, .size = epoch - lane->first_epoch },
		0);
}

void op_batch_hand_over(struct op_batch *batch, uint32_t giver, uint64_t epoch, uint32_t taker,
                        uint64_t size)
{
	struct op_batch_lane *lane = &batch->lanes[giver];

	add_wait(batch, taker, giver, epoch + 1);
	lane->lent_bytes += size + BLOCK_OVERHEAD;
	if (lane->lent_bytes < LEAD_BYTES)
		return;
	add_wait(batch, giver, lane->checkpoint_lane, lane->checkpoint_epoch);
	add_signal(batch, taker);
	lane->lent_bytes = 0;
	lane->checkpoint_lane = taker;
	lane->checkpoint_epoch = batch->lanes[taker].epoch;
}

void op_batch_close(struct op_batch *batch)
{
	struct shared_area *area = batch->area;
	uint32_t first = 0;

	invariant(batch->op_count <= area->op_capacity);
	for (uint32_t i = 0; i < area->lane_count; i++) {
		struct op_batch_lane *lane = &batch->lanes[i];
		size_t count = lane->ops.count;

		area->lanes[i].first = first;
		area->lanes[i].count = (uint32_t)count;
		if (count && area->lane_count > 1) {
			memcpy(area_requests(area) + first, lane->requests.items,
			       count * sizeof(uint64_t));
			memcpy(area_ops(area) + first, lane->ops.items, count * sizeof(struct op));
		}
		first += count;
		lane->ops.count = lane->requests.count = 0;
		lane->first_epoch = ++lane->epoch;
		while (area->lane_count > 1 && lane->free_slots.count > SLOTS_KEPT)
			array_push(&batch->spare_slots,
			           lane->free_slots.items[--lane->free_slots.count]);
	}
	batch->op_count = 0;
}
