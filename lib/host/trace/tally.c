#include "host/trace/tally.h"

#include "shared/base/compiler.h"

#include <sys/param.h>

void tally_init(struct tally *tally, size_t stack_count)
{
	*tally = (struct tally){ xcalloc(stack_count, sizeof *tally->stacks),
		                 .stack_count = stack_count };
}

static void forget_process(struct tally *tally)
{
	for (size_t i = 0; i < tally->used.count; i++)
		tally->stacks[tally->used.items[i]] = (struct stack_tally){ 0 };
	for (size_t i = 0; i < tally->samples.count; i++)
		array_free(&tally->samples.items[i].stacks);
	array_free(&tally->samples);
	array_free(&tally->used);
	id_map_free(&tally->newest_by_thread);
	id_map_free(&tally->chains);
	*tally = (struct tally){ tally->stacks, .stack_count = tally->stack_count };
}

void tally_free(struct tally *tally)
{
	forget_process(tally);
	free(tally->stacks);
}

void tally_begin(struct tally *tally, const struct trace_process *process)
{
	forget_process(tally);
	tally->has_clock = process->mode != MODE_IMPORTED || process->end_us;
}

void tally_switch_thread(struct tally *tally, uint32_t thread)
{
	*id_map_slot(&tally->newest_by_thread, (uint64_t)tally->thread + 1) = tally->newest;
	tally->newest = *id_map_slot(&tally->newest_by_thread, (uint64_t)thread + 1);
	tally->thread = thread;
}

static void bucket_add(struct bucket *bucket, uint64_t size)
{
	bucket->count++;
	bucket->bytes += size;
}

static size_t size_bucket(uint64_t size)
{
	uint64_t below = (size - (size != 0)) | ((1 << SMALLEST_SIZE_LOG2) - 1);

	return (size_t)(64 - SMALLEST_SIZE_LOG2 - __builtin_clzll(below));
}

static enum lifetime lifetime_of(const struct tally *tally, const struct trace_event *event)
{
	uint32_t age_ms = (uint32_t)(event->time_us / 1000) - event->block.born_ms;

	if (event->block.request == tally->newest)
		return LIFETIME_TEMPORARY;
	if (!tally->has_clock)
		return LIFETIME_UNTIMED;
	return LIFETIME_10_MS + (age_ms >= 10) + (age_ms >= 100) + (age_ms >= 1000) +
	       (age_ms >= 10000) + (age_ms >= 100000);
}

static void count_allocation(struct tally *tally, struct stack_tally *counts,
                             const struct trace_event *event)
{
	const struct trace_block *block = &event->block;

	if (unlikely(!counts->allocations++))
		array_push(&tally->used, block->stack);
	counts->allocated_bytes += block->size;
	bucket_add(&tally->sizes[size_bucket(block->size)], block->size);
	tally->newest = block->request;
	if (unlikely(event->resized)) {
		uint64_t chain = tally->resized_chain + 1;

		*id_map_slot(&tally->chains, block->request) = chain;
		counts->reallocs++;
		counts->longest_chain = MAX(counts->longest_chain, chain);
	}
	level_change(&counts->level, tally->peak_number, block->size);
	tally->now.allocations++;
	tally->now.live_bytes += block->size;
	if (tally->now.live_bytes > tally->peak.live_bytes) {
		tally->peak = tally->now;
		tally->peak_number++;
	}
}

static void count_free(struct tally *tally, struct stack_tally *counts,
                       const struct trace_event *event)
{
	enum lifetime lifetime = lifetime_of(tally, event);

	counts->temporary += lifetime == LIFETIME_TEMPORARY;
	bucket_add(&tally->lifetimes[lifetime], event->block.size);
	tally->resized_chain = 0;
	if (unlikely(counts->reallocs))
		id_map_take(&tally->chains, event->block.request, &tally->resized_chain);
	level_change(&counts->level, tally->peak_number, -event->block.size);
	tally->now.live_bytes -= event->block.size;
}

void tally_count(struct tally *tally, const struct trace_event *events, size_t count)
{
	for (const struct trace_event *event = events; event < events + count; event++) {
		struct stack_tally *counts = &tally->stacks[event->block.stack];

		if (unlikely(event->thread != tally->thread))
			tally_switch_thread(tally, event->thread);
		tally->now.time_us = event->time_us;
		tally->now.events++;
		if (event->kind == EVENT_ALLOC)
			count_allocation(tally, counts, event);
		else
			count_free(tally, counts, event);
	}
}

void tally_add_sample(struct tally *tally, bool at_peak)
{
	struct tally_sample sample = { .moment = at_peak ? tally->peak : tally->now };
	size_t at = tally->samples.count;

	for (size_t i = 0; i < tally->used.count; i++) {
		uint32_t stack = tally->used.items[i];
		const struct level *level = &tally->stacks[stack].level;
		uint64_t bytes = at_peak ? level_at_high(level, tally->peak_number) : level->now;

		if (bytes)
			array_push(&sample.stacks, (struct stack_bytes){ stack, bytes });
	}
	array_push(&tally->samples, sample);
	for (; at && tally->samples.items[at - 1].moment.events > sample.moment.events; at--)
		tally->samples.items[at] = tally->samples.items[at - 1];
	tally->samples.items[at] = sample;
}
