#include "host/replay/feed.h"

#include "host/replay/op_batch.h"
#include "host/trace/block_table.h"

#include <sys/param.h>

/* How, where and when the block in a slot was allocated. */
struct slot_owner {
	uint64_t epoch;
	uint32_t lane;
	uint8_t call, alignment_log2;
};

struct feeder {
	struct worker *worker;
	struct shared_area *area;
	const struct survey *survey;
	const struct feed_progress *progress;
	struct op_batch batch;
	struct block_table blocks; /* with the slot in place of the address */
	struct slot_owner *owners;
	uint64_t operations;
	uint64_t thread; /* + 1 */
	uint32_t lane;
	struct id_map error_index; /* by ordinal, + 1 */
	uint64_t errors_seen;
	bool is_done, has_failed;
};

void feed_settings(struct shared_area *settings, const struct survey *survey, enum run_kind kind,
                   bool is_serial)
{
	uint64_t errors = kind == RUN_ERRORS ? survey->errors.count : 0;
	uint64_t ops =
		survey->operations + survey->operations / 4 + 2 * (errors + MAX_OPS_PER_CALL);

	settings->kind = kind;
	settings->calls = survey->calls;
	settings->has_aligned_new = survey->has_aligned_new;
	settings->lane_count = is_serial || kind == RUN_ERRORS ? 1 : survey->lane_count;
	settings->op_capacity =
		MIN(ops, op_batch_best_size(survey->peak_blocks, kind == RUN_TIMED));
	settings->error_count = errors;
	settings->slot_count = op_batch_slots_needed(settings, survey->peak_blocks);
}

static NOINLINE void run_batch(struct feeder *feeder)
{
	const struct feed_progress *progress = feeder->progress;

	op_batch_close(&feeder->batch);
	if (!feeder->has_failed && !worker_order(feeder->worker, ORDER_RUN_BATCH))
		feeder->is_done = feeder->has_failed = true;
	if (progress->show)
		progress->show(progress->done + feeder->operations, progress->total);
}

static void make_room(struct feeder *feeder)
{
	if (unlikely(feeder->batch.op_count + MAX_OPS_PER_CALL > feeder->area->op_capacity))
		run_batch(feeder);
}

static void add_error_op(struct feeder *feeder, enum op_code code, size_t index, uint32_t slot)
{
	if (!feeder->area->on_debug_heap && !feeder->survey->errors.items[index].is_sample)
		return;
	make_room(feeder);
	op_batch_add(&feeder->batch, 0, (struct op){ .code = code, .size = index, .slot = slot },
	             0);
}

/*
 * The trace tells when damage to a freed block came to light, not when it was done. Right after
 * the free is the one moment at which the memory is sure to be that block's still.
 */
static bool follows_free(const struct feeder *feeder, const struct replayed_error *replayed)
{
	return replayed->error.request && !replayed->is_live &&
	       (feeder->area->on_debug_heap || !error_is_bad_free(&replayed->error));
}

static COLD enum guard_style guard_for(struct shared_area *area, uint64_t request)
{
	struct error_range range = area_errors_about(area, request);

	for (size_t i = range.first; i < range.end; i++) {
		enum guard_style guard = guard_that_catches(&area_errors(area)[i].error);

		if (guard != GUARD_BYTES)
			return guard;
	}
	return GUARD_BYTES;
}

static COLD void keep_for_errors(struct feeder *feeder, const struct trace_block *block,
                                 uint32_t slot)
{
	struct error_range range = area_errors_about(feeder->area, block->request);

	for (size_t i = range.first; i < range.end; i++) {
		/*
		 * Stray writes are bounded by this size, so take it from the block: the error could
		 * claim any.
		 */
		area_errors(feeder->area)[i].error.size = block->size;
		add_error_op(feeder, OP_KEEP, i, slot);
	}
}

static COLD void repeat_errors_after_free(struct feeder *feeder, uint64_t request)
{
	struct error_range range = area_errors_about(feeder->area, request);

	for (size_t i = range.first; i < range.end; i++)
		if (follows_free(feeder, &area_errors(feeder->area)[i]))
			add_error_op(feeder, OP_ERROR, i, 0);
}

static void repeat_error_at_note(struct feeder *feeder)
{
	const uint64_t *index = id_map_find(&feeder->error_index, ++feeder->errors_seen);

	if (index && !follows_free(feeder, &area_errors(feeder->area)[*index - 1]))
		add_error_op(feeder, OP_ERROR, *index - 1, 0);
}

static NOINLINE void switch_thread(struct feeder *feeder, uint32_t number)
{
	const struct survey *survey = feeder->survey;
	const uint64_t *index = id_map_find(&survey->thread_index, (uint64_t)number + 1);

	feeder->thread = (uint64_t)number + 1;
	if (feeder->area->lane_count == 1 || !index)
		return;
	const struct surveyed_thread *thread = &survey->threads.items[*index - 1];

	feeder->lane = thread->lane;
	if (thread->reuses_lane && thread->first_event == feeder->operations)
		op_batch_add(&feeder->batch, thread->lane, (struct op){ .code = OP_NEW_THREAD }, 0);
}

static ALWAYS_INLINE void add_allocation(struct feeder *feeder, const struct trace_event *event,
                                         uint32_t slot)
{
	struct trace_block block = event->block;
	struct op op = op_for_allocation(event);

	op.slot = slot;
	op.guard = feeder->area->error_count ? guard_for(feeder->area, block.request) : GUARD_BYTES;
	op_batch_add(&feeder->batch, feeder->lane, op, block.request);
	feeder->owners[slot] = (struct slot_owner){ feeder->batch.lanes[feeder->lane].epoch,
		                                    feeder->lane, op.call, op.alignment_log2 };
	block.address = slot;
	block_table_add(&feeder->blocks, &block);
	if (unlikely(feeder->area->error_count))
		keep_for_errors(feeder, &event->block, slot);
	if (unlikely(block.request == feeder->survey->until))
		feeder->is_done = true;
}

static void allocate(struct feeder *feeder, const struct trace_event *event)
{
	struct op_batch_lane *lane = &feeder->batch.lanes[feeder->lane];

	if (likely(lane->free_slots.count) || op_batch_refill_slots(&feeder->batch, lane)) {
		add_allocation(feeder, event, lane->free_slots.items[--lane->free_slots.count]);
		return;
	}
	strcpy(feeder->area->problem, "the trace mixes up pools and the heap");
	feeder->is_done = feeder->has_failed = true;
}

/* Only the debug heap may see a mismatched free: another allocator gets the matching call. */
static struct op op_for_release(const struct feeder *feeder, const struct trace_event *event,
                                uint32_t slot)
{
	const struct slot_owner *owner = &feeder->owners[slot];
	struct op op = { event->block.size, slot, OP_RELEASE, call_releasing(owner->call), 0, 0 };

	if (feeder->area->on_debug_heap || (event->call == CALL_REALLOC && op.call == CALL_FREE))
		op.call = event->call;
	else if (op.call != CALL_FREE && owner->alignment_log2)
		op.alignment_log2 = owner->alignment_log2;
	else
		op.code = OP_RELEASE_SIMPLE;
	return op;
}

/* `resized` is the allocation that completes a realloc, or NULL. */
static void release(struct feeder *feeder, const struct trace_event *event,
                    const struct trace_event *resized, uint32_t slot)
{
	const struct slot_owner *owner = &feeder->owners[slot];
	struct op op = op_for_release(feeder, event, slot);

	if (unlikely(owner->lane != feeder->lane))
		op_batch_hand_over(&feeder->batch, owner->lane, owner->epoch, feeder->lane,
		                   op.size);
	if (resized) {
		op.code = OP_RESIZE;
		op.call = CALL_REALLOC;
	}
	op_batch_add(&feeder->batch, feeder->lane, op, event->block.request);
	if (resized)
		add_allocation(feeder, resized, slot);
	else
		array_push(&feeder->batch.lanes[feeder->lane].free_slots, slot);
	if (unlikely(feeder->area->error_count))
		repeat_errors_after_free(feeder, event->block.request);
}

/* Returns how many events it used. */
static size_t feed_call(struct feeder *feeder, const struct trace_event *event, bool has_next)
{
	struct trace_block block;

	make_room(feeder);
	if (unlikely((uint64_t)event->thread + 1 != feeder->thread))
		switch_thread(feeder, event->thread);
	if (event->kind == EVENT_ALLOC) {
		allocate(feeder, event);
		return 1;
	}
	if (!block_table_take(&feeder->blocks, event->block.request, &block))
		return 1;
	bool is_resize = event->resized && has_next && event[1].kind == EVENT_ALLOC &&
	                 event[1].resized && event[1].call != CALL_POOL;

	release(feeder, event, is_resize ? event + 1 : NULL, (uint32_t)block.address);
	return is_resize ? 2 : 1;
}

static void feed_events(struct feeder *feeder, const struct trace_batch *events)
{
	size_t count = events->count - (events->note != NULL);

	for (size_t at = 0; at < count && !feeder->is_done;) {
		if (unlikely(events->events[at].call == CALL_POOL)) {
			at++;
			continue;
		}
		size_t used = feed_call(feeder, &events->events[at], at + 1 < count);

		feeder->operations += used;
		at += used;
	}
	if (!feeder->is_done && events->note && events->note->kind == NOTE_ERROR)
		repeat_error_at_note(feeder);
}

static void share_errors(struct feeder *feeder)
{
	for (size_t i = 0; i < feeder->area->error_count; i++) {
		const struct surveyed_error *found = &feeder->survey->errors.items[i];

		area_errors(feeder->area)[i] =
			(struct replayed_error){ .error = found->error, .is_live = found->is_live };
		*id_map_slot(&feeder->error_index, found->ordinal) = i + 1;
	}
}

static void list_heap(const struct feeder *feeder, struct replay_heap *heap)
{
	const struct trace_block *block;

	for (size_t at = 0; (block = block_table_next(&feeder->blocks, &at));) {
		struct replay_block live = { *block, feeder->survey->process };

		live.block.address = (uintptr_t)area_slots(feeder->area)[block->address];
		array_push(&heap->blocks, live);
		heap->bytes += block->size;
	}
}

bool feed_worker(struct worker *worker, const struct survey *survey, struct feed_progress *progress,
                 struct replay_heap *heap)
{
	struct feeder feeder = {
		.worker = worker, .area = worker->area, .survey = survey, .progress = progress
	};
	struct trace_cursor *cursor = trace_cursor_open(survey->trace, survey->process);
	struct trace_batch events;

	op_batch_init(&feeder.batch, feeder.area);
	block_table_init(&feeder.blocks);
	feeder.owners = xcalloc(feeder.area->slot_count, sizeof *feeder.owners);
	share_errors(&feeder);
	while (!feeder.is_done && trace_cursor_next(cursor, &events))
		feed_events(&feeder, &events);
	run_batch(&feeder);
	progress->done += feeder.operations;
	bool is_whole = !feeder.has_failed && worker_order(worker, ORDER_FINISH);

	if (is_whole && heap)
		list_heap(&feeder, heap);
	trace_cursor_close(cursor);
	op_batch_free(&feeder.batch);
	block_table_free(&feeder.blocks);
	id_map_free(&feeder.error_index);
	free(feeder.owners);
	return is_whole;
}
