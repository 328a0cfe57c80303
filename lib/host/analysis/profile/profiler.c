#include "host/analysis/profile/profiler.h"

#include "host/analysis/profile/history.h"
#include "host/stacks/call_site.h"
#include "host/trace/tally_code.h"

struct profiler {
	struct trace_pass *pass;
	struct profile *profile;
	struct call_sites call_sites;
	uint32_t *call_nodes; /* by the catalog's ID of a stack */

	/* The rest is of the process under way. */
	struct tally tally;
	struct history history;
	struct id_map history_sites; /* by the profile's site + 1: index + 1 */
	uint32_t *stack_sites;       /* by stack: the same */
	ARRAY(uint32_t) placed;      /* the stacks that have one */
};

struct profiler *profiler_new(struct trace_pass *pass)
{
	struct profiler *profiler = xcalloc(1, sizeof *profiler);

	profiler->pass = pass;
	profiler->profile = &pass->result->profile;
	profiler->profile->is_measured = true;
	tally_init(&profiler->tally, pass->stacks.catalog->stacks.count);
	profiler->stack_sites = xcalloc(pass->stacks.catalog->stacks.count, sizeof(uint32_t));
	profiler->call_nodes = xcalloc(pass->stacks.catalog->stacks.count, sizeof(uint32_t));
	call_sites_init(&profiler->call_sites, &pass->stacks);
	return profiler;
}

void profiler_free(struct profiler *profiler)
{
	if (!profiler)
		return;
	call_sites_free(&profiler->call_sites);
	tally_free(&profiler->tally);
	free(profiler->stack_sites);
	array_free(&profiler->placed);
	free(profiler->call_nodes);
	free(profiler);
}

static NOINLINE void add_new_stack(struct profiler *profiler, uint32_t id)
{
	uint32_t site = profile_site_at(profiler->profile, call_site_of(&profiler->call_sites, id));
	uint64_t *number = id_map_slot(&profiler->history_sites, (uint64_t)site + 1);

	if (!*number) {
		array_push(&profiler->history.sites, (struct site_history){ .site = site });
		*number = profiler->history.sites.count;
	}
	profiler->stack_sites[id] = (uint32_t)*number;
	array_push(&profiler->placed, id);
}

/* An index in the history's sites. */
static uint32_t site_of(struct profiler *profiler, uint32_t stack)
{
	if (unlikely(!profiler->stack_sites[stack]))
		add_new_stack(profiler, stack);
	return profiler->stack_sites[stack] - 1;
}

/* The folded events have left a few samples, their peak and their end. */
static void draw_folded(struct profiler *profiler)
{
	struct tally *tally = &profiler->tally;
	struct history *history = &profiler->history;

	/* In the order in which the events would have brought them up. */
	for (size_t i = 0; i < tally->used.count; i++)
		site_of(profiler, tally->used.items[i]);
	if (tally->peak.events)
		tally_add_sample(tally, true);
	tally_add_sample(tally, false);
	for (size_t i = 0; i < tally->samples.count; i++) {
		const struct tally_sample *sample = &tally->samples.items[i];

		for (size_t j = 0; j < history->sites.count; j++)
			history->sites.items[j].level.now = 0;
		for (size_t j = 0; j < sample->stacks.count; j++) {
			uint32_t site = site_of(profiler, sample->stacks.items[j].stack);

			history->sites.items[site].level.now += sample->stacks.items[j].bytes;
		}
		history_jump(history, sample->moment);
	}
}

void profiler_begin(struct profiler *profiler, uint32_t process)
{
	const struct trace_process *info =
		&profiler->pass->stacks.catalog->processes.items[process];

	history_begin(&profiler->history, info);
	mapping_sites_add(&profiler->profile->mappings, &profiler->call_sites, info);
	tally_begin(&profiler->tally, info);
	tally_read(&profiler->tally, profiler->pass->trace, process);
	if (profiler->tally.now.events)
		draw_folded(profiler);
}

void profiler_count(struct profiler *profiler, const struct trace_event *events, size_t count)
{
	tally_count(&profiler->tally, events, count);
	for (const struct trace_event *event = events; event < events + count; event++) {
		bool is_allocation = event->kind == EVENT_ALLOC;

		history_add(&profiler->history, site_of(profiler, event->block.stack),
		            event->time_us, is_allocation,
		            is_allocation ? event->block.size : -event->block.size);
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

static uint64_t *figures_of(const struct profiler *profiler, uint32_t stack)
{
	return profile_stack_figures(profiler->profile,
	                             trace_stacks_get(&profiler->pass->stacks, stack));
}

static void add_figures(uint64_t *figures, const uint64_t *measures)
{
	figures[FIGURE_ALLOCATIONS] += measures[MEASURE_CALLS];
	figures[FIGURE_ALLOCATED_BYTES] += measures[MEASURE_TOTAL];
	figures[FIGURE_LIVE_BYTES] += measures[MEASURE_LIVE];
	figures[FIGURE_PEAK_BYTES] += measures[MEASURE_PEAK];
}

static void count_live_blocks(const struct profiler *profiler, const struct block_table *blocks)
{
	size_t position = 0;

	for (const struct trace_block *block; (block = block_table_next(blocks, &position));)
		figures_of(profiler, block->stack)[FIGURE_LIVE_BLOCKS]++;
}

static void add_stack(struct profiler *profiler, uint32_t id, bool peaked_highest)
{
	const struct stack_tally *counts = &profiler->tally.stacks[id];
	uint32_t site = profiler->history.sites.items[profiler->stack_sites[id] - 1].site;
	const uint64_t measures[SITE_MEASURES] = {
		[MEASURE_PEAK] =
			peaked_highest ? level_at_high(&counts->level, profiler->tally.peak_number)
				       : 0,
		[MEASURE_TOTAL] = counts->allocated_bytes,
		[MEASURE_CALLS] = counts->allocations,
		[MEASURE_LIVE] = counts->level.now,
		[MEASURE_TEMPORARY] = counts->temporary,
		[MEASURE_REALLOCS] = counts->reallocs,
		[MEASURE_CHAIN] = counts->longest_chain,
	};

	weigh_stack(profiler, id, site, measures);
	if (profiler->pass->options->wants_stacks)
		add_figures(figures_of(profiler, id), measures);
	for (enum measure measure = 0; measure < SITE_MEASURES; measure++)
		profile_count(profiler->profile, site, measure, measures[measure]);
	profiler->stack_sites[id] = 0;
}

static void add_buckets(struct bucket *total, const struct bucket *part, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		total[i].count += part[i].count;
		total[i].bytes += part[i].bytes;
	}
}

void profiler_end(struct profiler *profiler, const char *command, const struct block_table *live)
{
	struct profile *profile = profiler->profile;
	struct history *history = &profiler->history;
	const struct tally *tally = &profiler->tally;
	bool peaked_highest = tally->peak.live_bytes > profile->totals[MEASURE_PEAK];

	history_end(history);
	/* A program that only maps its memory has a timeline too. */
	if (peaked_highest ||
	    (!profile->timeline.samples.count && history->process->footprint.peak_mapped_bytes)) {
		profile_forget_peak(profile);
		history_draw(history, &profile->timeline);
		profile->timeline.command = pool_text(&profiler->pass->result->pool, command);
	}
	for (size_t i = 0; i < profiler->placed.count; i++)
		add_stack(profiler, profiler->placed.items[i], peaked_highest);
	profiler->placed.count = 0;
	if (profiler->pass->options->wants_stacks)
		count_live_blocks(profiler, live);
	for (size_t i = 0; i < history->sites.count; i++)
		profile_count(profile, history->sites.items[i].site, MEASURE_GROWTH,
		              history_growth(history, &history->sites.items[i]));
	add_buckets(profile->sizes, tally->sizes, SIZE_BUCKETS);
	add_buckets(profile->lifetimes, tally->lifetimes, LIFETIME_BUCKETS);
	profile->lifetimes[LIFETIME_UNFREED].count +=
		2 * history->now.allocations - history->now.events;
	profile->lifetimes[LIFETIME_UNFREED].bytes += history->now.live_bytes;
	history_free(history);
	id_map_free(&profiler->history_sites);
}
