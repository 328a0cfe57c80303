#include "host/analysis/profile/profiler.h"

#include "host/analysis/profile/history.h"
#include "host/stacks/call_site.h"

#include <sys/param.h>

struct stack_counts {
	struct level level; /* its highs are the process's peaks */
	uint64_t allocations, allocated_bytes, temporary, reallocs;
	uint32_t longest_chain;
	uint32_t history_site;
};

struct profiler {
	struct trace_pass *pass;
	struct profile *profile;
	struct call_sites call_sites;
	struct stack_counts *stacks; /* by the catalog's ID */
	uint32_t *call_nodes;        /* likewise */

	/* The rest is of the process under way. */
	ARRAY(uint32_t) used; /* stacks */
	struct history history;
	struct id_map history_sites; /* by the profile's site + 1: index + 1 */
	uint64_t peak_bytes, peak_number;
	bool has_clock;
	uint32_t thread;
	uint64_t newest;                /* the request that this thread made last */
	struct id_map newest_by_thread; /* for the others, by thread + 1 */
	struct id_map chains;           /* by request: how many reallocs led to the live block */
	uint64_t resized_chain; /* of the block freed last, for the second half of a realloc */
};

struct profiler *profiler_new(struct trace_pass *pass)
{
	struct profiler *profiler = xcalloc(1, sizeof *profiler);

	profiler->pass = pass;
	profiler->profile = &pass->result->profile;
	profiler->profile->is_measured = true;
	profiler->stacks = xcalloc(pass->stacks.catalog->stacks.count, sizeof *profiler->stacks);
	profiler->call_nodes = xcalloc(pass->stacks.catalog->stacks.count, sizeof(uint32_t));
	call_sites_init(&profiler->call_sites, &pass->stacks);
	return profiler;
}

void profiler_free(struct profiler *profiler)
{
	if (!profiler)
		return;
	call_sites_free(&profiler->call_sites);
	array_free(&profiler->used);
	free(profiler->stacks);
	free(profiler->call_nodes);
	free(profiler);
}

void profiler_begin(struct profiler *profiler, const struct trace_process *process)
{
	history_begin(&profiler->history, process);
	profiler->has_clock = process->mode != MODE_IMPORTED || process->end_us;
	profiler->peak_bytes = profiler->peak_number = profiler->newest = 0;
}

static NOINLINE void add_new_stack(struct profiler *profiler, uint32_t id)
{
	uint32_t site = profile_site_at(profiler->profile, call_site_of(&profiler->call_sites, id));
	uint64_t *number = id_map_slot(&profiler->history_sites, (uint64_t)site + 1);

	if (!*number) {
		array_push(&profiler->history.sites, (struct site_history){ .site = site });
		*number = profiler->history.sites.count;
	}
	profiler->stacks[id].history_site = (uint32_t)*number - 1;
	array_push(&profiler->used, id);
}

static NOINLINE void switch_thread(struct profiler *profiler, uint32_t thread)
{
	*id_map_slot(&profiler->newest_by_thread, (uint64_t)profiler->thread + 1) =
		profiler->newest;
	profiler->newest = *id_map_slot(&profiler->newest_by_thread, (uint64_t)thread + 1);
	profiler->thread = thread;
}

static void bucket_add(struct bucket *bucket, uint64_t size)
{
	bucket->count++;
	bucket->bytes += size;
}

static size_t size_bucket(uint64_t size)
{
	uint64_t below = (size - (size != 0)) | (size_bucket_limit(0) - 1);

	return (size_t)(64 - SMALLEST_SIZE_LOG2 - __builtin_clzll(below));
}

static enum lifetime lifetime_of(const struct profiler *profiler, const struct trace_event *event)
{
	uint32_t age_ms = (uint32_t)(event->time_us / 1000) - event->block.born_ms;

	if (event->block.request == profiler->newest)
		return LIFETIME_TEMPORARY;
	if (!profiler->has_clock)
		return LIFETIME_UNTIMED;
	return LIFETIME_10_MS + (age_ms >= 10) + (age_ms >= 100) + (age_ms >= 1000) +
	       (age_ms >= 10000) + (age_ms >= 100000);
}

static void count_allocation(struct profiler *profiler, struct stack_counts *counts,
                             const struct trace_event *event)
{
	const struct trace_block *block = &event->block;

	if (unlikely(!counts->allocations++))
		add_new_stack(profiler, block->stack);
	counts->allocated_bytes += block->size;
	bucket_add(&profiler->profile->sizes[size_bucket(block->size)], block->size);
	profiler->newest = block->request;
	if (unlikely(event->resized)) {
		uint64_t chain = profiler->resized_chain + 1;

		*id_map_slot(&profiler->chains, block->request) = chain;
		counts->reallocs++;
		counts->longest_chain =
			(uint32_t)MIN(MAX(counts->longest_chain, chain), UINT32_MAX);
	}
}

static void count_free(struct profiler *profiler, struct stack_counts *counts,
                       const struct trace_event *event)
{
	enum lifetime lifetime = lifetime_of(profiler, event);

	counts->temporary += lifetime == LIFETIME_TEMPORARY;
	bucket_add(&profiler->profile->lifetimes[lifetime], event->block.size);
	profiler->resized_chain = 0;
	if (unlikely(counts->reallocs))
		id_map_take(&profiler->chains, event->block.request, &profiler->resized_chain);
}

void profiler_count(struct profiler *profiler, const struct trace_event *events, size_t count)
{
	for (const struct trace_event *event = events; event < events + count; event++) {
		struct stack_counts *counts = &profiler->stacks[event->block.stack];
		bool is_allocation = event->kind == EVENT_ALLOC;
		uint64_t change = is_allocation ? event->block.size : -event->block.size;

		if (unlikely(event->thread != profiler->thread))
			switch_thread(profiler, event->thread);
		if (is_allocation)
			count_allocation(profiler, counts, event);
		else
			count_free(profiler, counts, event);
		level_change(&counts->level, profiler->peak_number, change);
		history_add(&profiler->history, counts->history_site, event->time_us, is_allocation,
		            change);
		profiler->peak_number += profiler->history.now.live_bytes > profiler->peak_bytes;
		profiler->peak_bytes = MAX(profiler->peak_bytes, profiler->history.now.live_bytes);
	}
}

static void weigh_stack(struct profiler *profiler, uint32_t id, uint32_t site,
                        const uint64_t *measures)
{
	static const enum measure sources[WEIGHT_LEAKED] = { [WEIGHT_PEAK] = MEASURE_PEAK,
		                                             [WEIGHT_TOTAL] = MEASURE_TOTAL,
		                                             [WEIGHT_CALLS] = MEASURE_CALLS,
		                                             [WEIGHT_LIVE] = MEASURE_LIVE };
	struct trace_pass *pass = profiler->pass;

	for (enum weight weight = 0; weight < WEIGHT_LEAKED; weight++) {
		uint64_t amount = measures[sources[weight]];

		if (amount && pass->options->weights >> weight & 1)
			call_tree_add_traced(&profiler->profile->calls, &pass->stacks,
			                     profiler->call_nodes, id,
			                     profiler->profile->sites.items[site].frame)
				->weights[weight] += amount;
	}
}

static void add_stack(struct profiler *profiler, uint32_t id, bool peaked_highest)
{
	struct stack_counts *counts = &profiler->stacks[id];
	uint32_t site = profiler->history.sites.items[counts->history_site].site;
	const uint64_t measures[SITE_MEASURES] = {
		[MEASURE_PEAK] =
			peaked_highest ? level_at_high(&counts->level, profiler->peak_number) : 0,
		[MEASURE_TOTAL] = counts->allocated_bytes,
		[MEASURE_CALLS] = counts->allocations,
		[MEASURE_LIVE] = counts->level.now,
		[MEASURE_TEMPORARY] = counts->temporary,
		[MEASURE_REALLOCS] = counts->reallocs,
		[MEASURE_CHAIN] = counts->longest_chain,
	};

	weigh_stack(profiler, id, site, measures);
	for (enum measure measure = 0; measure < SITE_MEASURES; measure++)
		profile_count(profiler->profile, site, measure, measures[measure]);
	*counts = (struct stack_counts){ 0 };
}

void profiler_end(struct profiler *profiler, const char *command)
{
	struct profile *profile = profiler->profile;
	struct history *history = &profiler->history;
	bool peaked_highest = profiler->peak_bytes > profile->totals[MEASURE_PEAK];

	history_end(history);
	if (peaked_highest) {
		profile_forget_peak(profile);
		history_draw(history, &profile->timeline);
		profile->timeline.command = pool_text(&profiler->pass->result->pool, command);
	}
	for (size_t i = 0; i < profiler->used.count; i++)
		add_stack(profiler, profiler->used.items[i], peaked_highest);
	for (size_t i = 0; i < history->sites.count; i++)
		profile_count(profile, history->sites.items[i].site, MEASURE_GROWTH,
		              history_growth(history, &history->sites.items[i]));
	profile->lifetimes[LIFETIME_UNFREED].count +=
		2 * history->now.allocations - history->now.events;
	profile->lifetimes[LIFETIME_UNFREED].bytes += history->now.live_bytes;
	profiler->used.count = 0;
	history_free(history);
	id_map_free(&profiler->history_sites);
	id_map_free(&profiler->newest_by_thread);
	id_map_free(&profiler->chains);
}
