#include "host/replay/op_batch.h"

#include <sys/param.h>

enum {
	SMALLEST_WINDOW = 1 << 17,
	LARGEST_WINDOW = 1 << 22,
	/* Decoding drives the heap out of the caches: so many operations make that cost slight. */
	OPS_PER_LIVE_BLOCK = 256,
	/* Lanes take slots by whole cache lines, and keep some from window to window. */
	SLOT_GROUP = 64,
	SLOTS_KEPT = 16 * SLOT_GROUP,
	/*
	 * Unchecked, a producer would run a whole window ahead of its consumer, and the replay
	 * would need memory that the program never did. It stays within twice this.
	 */
	LEAD_BYTES = 128 << 10,
	BLOCK_OVERHEAD = 16
};

uint64_t window_best_size(uint64_t live_blocks, bool is_timed)
{
	uint64_t size = is_timed ? live_blocks * OPS_PER_LIVE_BLOCK : 0;

	return MIN(MAX(size, (uint64_t)SMALLEST_WINDOW), (uint64_t)LARGEST_WINDOW);
}

uint64_t window_slots_needed(const struct stage *stage, uint64_t live_blocks)
{
	uint64_t in_transit = stage->lane_count > 1 ? stage->op_capacity : 0;

	return live_blocks + in_transit + (uint64_t)stage->lane_count * (SLOTS_KEPT + SLOT_GROUP);
}

void window_init(struct window *window, struct stage *stage)
{
	*window = (struct window){ .stage = stage };
	window->lanes = xcalloc(stage->lane_count, sizeof *window->lanes);
	for (uint32_t i = 0; i < stage->lane_count; i++)
		window->lanes[i].awaited = xcalloc(stage->lane_count, sizeof(uint64_t));
	if (stage->lane_count > 1)
		return;
	/* A lone lane is gathered in place. */
	window->lanes->ops.items = stage_ops(stage);
	window->lanes->requests.items = stage_requests(stage);
	window->lanes->ops.capacity = window->lanes->requests.capacity = stage->op_capacity;
}

void window_free(struct window *window)
{
	for (uint32_t i = 0; i < window->stage->lane_count; i++) {
		if (window->stage->lane_count > 1) {
			array_free(&window->lanes[i].ops);
			array_free(&window->lanes[i].requests);
		}
		array_free(&window->lanes[i].free_slots);
		free(window->lanes[i].awaited);
	}
	array_free(&window->spare_slots);
	free(window->lanes);
}

bool window_refill_slots(struct window *window, struct window_lane *lane)
{
	while (window->spare_slots.count && lane->free_slots.count < SLOT_GROUP)
		array_push(&lane->free_slots,
		           window->spare_slots.items[--window->spare_slots.count]);
	if (lane->free_slots.count)
		return true;
	if ((uint64_t)window->slots_used + SLOT_GROUP > window->stage->slot_count)
		return false;
	window->slots_used += SLOT_GROUP;
	for (uint32_t i = 1; i <= SLOT_GROUP; i++)
		array_push(&lane->free_slots, window->slots_used - i);
	return true;
}

static void add_signal(struct window *window, uint32_t index)
{
	struct window_lane *lane = &window->lanes[index];

	lane->epoch++;
	window_add(window, index,
	           (struct op){ .code = OP_SIGNAL, .size = lane->epoch - lane->first_epoch }, 0);
}

static void add_wait(struct window *window, uint32_t waiter, uint32_t other, uint64_t epoch)
{
	struct window_lane *lane = &window->lanes[other];
	uint64_t *awaited = &window->lanes[waiter].awaited[other];

	if (epoch <= lane->first_epoch || epoch <= *awaited)
		return;
	if (epoch > lane->epoch)
		add_signal(window, other);
	*awaited = epoch;
	window_add(window, waiter,
	           (struct op){ .code = OP_WAIT, .slot = other, .size = epoch - lane->first_epoch },
	           0);
}

void window_hand_over(struct window *window, uint32_t giver, uint64_t epoch, uint32_t taker,
                      uint64_t size)
{
	struct window_lane *lane = &window->lanes[giver];

	add_wait(window, taker, giver, epoch + 1);
	lane->lent_bytes += size + BLOCK_OVERHEAD;
	if (lane->lent_bytes < LEAD_BYTES)
		return;
	add_wait(window, giver, lane->checkpoint_lane, lane->checkpoint_epoch);
	add_signal(window, taker);
	lane->lent_bytes = 0;
	lane->checkpoint_lane = taker;
	lane->checkpoint_epoch = window->lanes[taker].epoch;
}

void window_close(struct window *window)
{
	struct stage *stage = window->stage;
	uint32_t first = 0;

	for (uint32_t i = 0; i < stage->lane_count; i++) {
		struct window_lane *lane = &window->lanes[i];
		size_t count = lane->ops.count;

		stage->lanes[i].first = first;
		stage->lanes[i].count = (uint32_t)count;
		if (count && stage->lane_count > 1) {
			memcpy(stage_requests(stage) + first, lane->requests.items,
			       count * sizeof(uint64_t));
			memcpy(stage_ops(stage) + first, lane->ops.items,
			       count * sizeof(struct op));
		}
		first += count;
		lane->ops.count = lane->requests.count = 0;
		lane->first_epoch = ++lane->epoch;
		while (stage->lane_count > 1 && lane->free_slots.count > SLOTS_KEPT)
			array_push(&window->spare_slots,
			           lane->free_slots.items[--lane->free_slots.count]);
	}
	window->op_count = 0;
}
