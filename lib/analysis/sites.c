/* Counts allocations by call site, and each site's share of the peak, in one pass. */
#include "analysis/fingerprint.h"
#include "analysis/hash.h"
#include "analysis/pass.h"

struct stack_counts {
	uint64_t allocations, allocated_bytes, live_bytes;
	/* If the process has peaked since `peak_number`, `live_bytes` is the share instead. */
	uint64_t peak_bytes, peak_number;
};

struct site_counter {
	struct stack_counts *stacks;
	ARRAY(uint32_t) used;
	uint64_t live_bytes, peak_bytes, peak_number;
};

struct site_counter *site_counter_new(size_t stack_count)
{
	struct site_counter *counter = xcalloc(1, sizeof *counter);

	counter->stacks = xcalloc(stack_count, sizeof *counter->stacks);
	return counter;
}

void site_counter_free(struct site_counter *counter)
{
	if (!counter)
		return;
	array_free(&counter->used);
	free(counter->stacks);
	free(counter);
}

static struct stack_counts *current_counts(struct site_counter *counter, uint32_t stack)
{
	struct stack_counts *counts = &counter->stacks[stack];

	if (counts->peak_number != counter->peak_number) {
		counts->peak_number = counter->peak_number;
		counts->peak_bytes = counts->live_bytes;
	}
	return counts;
}

void site_counter_count(struct site_counter *counter, const struct trace_batch *batch)
{
	for (size_t i = 0; i < batch->count - (batch->note != NULL); i++) {
		const struct trace_block *block = &batch->events[i].block;
		struct stack_counts *counts = current_counts(counter, block->stack);

		if (batch->events[i].kind == EVENT_FREE) {
			counts->live_bytes -= block->size;
			counter->live_bytes -= block->size;
			continue;
		}
		if (!counts->allocations++)
			array_push(&counter->used, block->stack);
		counts->allocated_bytes += block->size;
		counts->live_bytes += block->size;
		counter->live_bytes += block->size;
		if (counter->live_bytes > counter->peak_bytes) {
			counter->peak_bytes = counter->live_bytes;
			counter->peak_number++;
		}
	}
}

/* Counts from 1. */
static size_t site_number(struct result *result, const struct stack *stack)
{
	const struct stack *own = stack_past_wrappers(stack);
	struct step step = own ? step_of_frame(own->frame) : step_make("", 0, 0);
	uint64_t key = hash_number(step.name_hash, step.line_hash);
	uint64_t *number = id_map_slot(&result->site_index, key);

	if (!*number) {
		array_push(&result->sites,
		           (struct site){ .frame = own ? own->frame : NULL, .key = key });
		*number = result->sites.count;
	}
	return *number;
}

void site_counter_flush(struct site_counter *counter, struct trace_pass *pass)
{
	struct id_map peaks = { 0 };

	for (size_t i = 0; i < counter->used.count; i++) {
		uint32_t stack = counter->used.items[i];
		struct stack_counts *counts = current_counts(counter, stack);
		size_t number = site_number(pass->result, trace_stacks_get(&pass->stacks, stack));
		struct site *site = &pass->result->sites.items[number - 1];
		uint64_t *peak = id_map_slot(&peaks, number);

		site->allocations += counts->allocations;
		site->allocated_bytes += counts->allocated_bytes;
		*peak += counts->peak_bytes;
		if (*peak > site->peak_bytes)
			site->peak_bytes = *peak;
		*counts = (struct stack_counts){ 0 };
	}
	id_map_free(&peaks);
	counter->used.count = 0;
	counter->live_bytes = counter->peak_bytes = counter->peak_number = 0;
}
