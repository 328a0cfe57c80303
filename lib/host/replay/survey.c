#include "host/replay/survey.h"

#include "host/trace/block_table.h"

#include <zlib.h>

enum {
	MAX_SAMPLES = 256, /* a release replay forks for each */
	MAX_ERRORS_KEPT = 1 << 18
};

struct surveyor {
	struct survey *survey;
	uint64_t live_bytes, live_blocks, errors_seen;
	uint32_t thread;
	struct surveyed_thread *current;
	struct id_map error_sites;
};

static void switch_thread(struct surveyor *surveyor, uint32_t thread)
{
	struct survey *survey = surveyor->survey;
	uint64_t *index = id_map_slot(&survey->thread_index, (uint64_t)thread + 1);

	if (!*index) {
		array_push(&survey->threads,
		           (struct surveyed_thread){ .first_event = survey->operations });
		*index = survey->threads.count;
	}
	surveyor->thread = thread;
	surveyor->current = &survey->threads.items[*index - 1];
}

static void see_call(struct surveyor *surveyor, const struct trace_event *event)
{
	struct survey *survey = surveyor->survey;

	if (event->thread != surveyor->thread || !surveyor->current)
		switch_thread(surveyor, event->thread);
	surveyor->current->last_event = survey->operations++;
	if (event->kind == EVENT_FREE) {
		survey->calls |= (uint32_t)(event->call == CALL_REALLOC) << CALL_REALLOC;
		/* A trace can have a pool's piece released by free. */
		if (surveyor->live_blocks && event->block.size <= surveyor->live_bytes) {
			surveyor->live_bytes -= event->block.size;
			surveyor->live_blocks--;
		}
		return;
	}
	struct op op = op_for_allocation(event);

	survey->calls |= 1U << op.call;
	survey->has_aligned_new |= op.alignment_log2 && op.call >= CALL_NEW;
	surveyor->live_bytes += op.size;
	if (surveyor->live_bytes > survey->peak_bytes)
		survey->peak_bytes = surveyor->live_bytes;
	if (++surveyor->live_blocks > survey->peak_blocks)
		survey->peak_blocks = surveyor->live_blocks;
	survey->reaches_until = event->block.request == survey->until;
}

static bool is_new_site(struct surveyor *surveyor, const struct heap_error *error)
{
	const uint32_t rest[] = { error->kind, error->free_stack, error->detected_stack };
	uint64_t key = (uint64_t)error->stack << 32 | crc32(0, (const Bytef *)rest, sizeof rest);

	return (*id_map_slot(&surveyor->error_sites, key ? key : 1))++ == 0;
}

static void see_error(struct surveyor *surveyor, const struct heap_error *error,
                      const struct block_table *blocks)
{
	struct survey *survey = surveyor->survey;

	surveyor->errors_seen++;
	if (error->kind == ERROR_CRASH)
		return;
	bool is_sample = surveyor->error_sites.count < MAX_SAMPLES && is_new_site(surveyor, error);

	if (is_sample || survey->errors.count < MAX_ERRORS_KEPT)
		array_push(&survey->errors,
		           (struct surveyed_error){
				   .error = *error,
				   .ordinal = surveyor->errors_seen,
				   .is_sample = is_sample,
				   .is_live = error->request &&
		                              block_table_find(blocks, error->request),
			   });
}

/* The first thread keeps lane 0, as a program keeps its main thread. */
static void assign_lanes(struct survey *survey)
{
	uint64_t busy_until[MAX_LANES] = { 0 };

	survey->lane_count = 1;
	for (size_t i = 1; i < survey->threads.count; i++) {
		struct surveyed_thread *thread = &survey->threads.items[i];
		uint32_t lane = 1;

		while (lane < survey->lane_count && busy_until[lane] > thread->first_event)
			lane++;
		thread->reuses_lane = lane < survey->lane_count;
		if (lane == MAX_LANES)
			lane = 1 + i % (MAX_LANES - 1);
		else if (!thread->reuses_lane)
			survey->lane_count++;
		thread->lane = lane;
		if (thread->last_event > busy_until[lane])
			busy_until[lane] = thread->last_event;
	}
}

static int by_request(const void *left, const void *right)
{
	const struct surveyed_error *a = left;
	const struct surveyed_error *b = right;

	if (a->error.request != b->error.request)
		return a->error.request < b->error.request ? -1 : 1;
	return a->ordinal < b->ordinal ? -1 : 1;
}

void survey_take(struct survey *survey)
{
	struct surveyor surveyor = { .survey = survey };
	struct trace_cursor *cursor = trace_cursor_open(survey->trace, survey->process);
	struct trace_batch batch;

	while (!survey->reaches_until && trace_cursor_next(cursor, &batch)) {
		for (size_t i = 0; i < batch.count && !survey->reaches_until; i++)
			if (batch.events[i].kind != EVENT_NOTE && batch.events[i].call != CALL_POOL)
				see_call(&surveyor, &batch.events[i]);
		if (!survey->reaches_until && batch.note && batch.note->kind == NOTE_ERROR)
			see_error(&surveyor, &batch.note->error, trace_cursor_blocks(cursor));
	}
	trace_cursor_close(cursor);
	id_map_free(&surveyor.error_sites);
	assign_lanes(survey);
	if (survey->errors.count)
		qsort(survey->errors.items, survey->errors.count, sizeof *survey->errors.items,
		      by_request);
}

void survey_free(struct survey *survey)
{
	array_free(&survey->threads);
	array_free(&survey->errors);
	id_map_free(&survey->thread_index);
}
