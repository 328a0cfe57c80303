#include "host/analysis/profile/history.h"

#include <sys/param.h>

enum {
	EVENT_SLICES = 256,
	TIME_SLICES = 128,
	SHORTEST_SLICE_US = 1000,
	GROWTH_PERIODS = 16,
	FEWEST_RISES = 4
};

void history_begin(struct history *history, const struct trace_process *process)
{
	*history = (struct history){ .process = process,
		                     .now.time_us = process->start_us,
		                     .start_us = process->start_us,
		                     .end_us = process->end_us,
		                     .slice_events = process->event_count / EVENT_SLICES + 1 };
	array_push(&history->samples, history->now);
}

void history_free(struct history *history)
{
	for (size_t i = 0; i < history->sites.count; i++)
		array_free(&history->sites.items[i].points);
	array_free(&history->sites);
	array_free(&history->samples);
}

static void sample_high(struct history *history)
{
	for (size_t i = 0; i < history->sites.count; i++) {
		struct site_history *site = &history->sites.items[i];
		uint64_t bytes = level_at_high(&site->level, history->high_number);

		if (bytes !=
		    (site->points.count ? site->points.items[site->points.count - 1].bytes : 0))
			array_push(&site->points,
			           (struct site_point){ history->samples.count, bytes });
	}
	array_push(&history->samples, history->high);
	history->high = (struct moment){ 0 };
}

void history_jump(struct history *history, struct moment moment)
{
	history->high = history->now = moment;
	history->high_number++;
	sample_high(history);
}

/* Samples both ends of a time in which nothing happened. */
static void sample_pause(struct history *history, uint64_t until_us)
{
	for (int end = 0; end < 2; end++) {
		history_jump(history, history->now);
		history->now.time_us = MAX(history->now.time_us, until_us);
	}
}

static uint64_t elapsed_us(const struct history *history, uint64_t time_us)
{
	return time_us - MIN(time_us, history->start_us);
}

void history_next_slice(struct history *history, uint64_t time_us)
{
	/* A running process has no end yet, so its slices lengthen as it goes. */
	uint64_t slice_us = elapsed_us(history, MAX(history->end_us, time_us)) / TIME_SLICES +
	                    SHORTEST_SLICE_US;
	bool is_due = time_us >= history->deadline_us;

	if (history->high.events)
		sample_high(history);
	if (is_due && time_us - MIN(time_us, history->now.time_us) > slice_us)
		sample_pause(history, time_us);
	history->last_event = history->now.events + history->slice_events;
	if (is_due && __builtin_add_overflow(time_us, slice_us, &history->deadline_us))
		history->deadline_us = UINT64_MAX;
}

void history_end(struct history *history)
{
	if (history->high.events)
		sample_high(history);
	sample_pause(history, history->end_us);
}

/* For samples in rising order; `*point` starts at 0. */
static uint64_t bytes_at(const struct site_history *site, size_t sample, size_t *point)
{
	while (*point < site->points.count && site->points.items[*point].sample <= sample)
		++*point;
	return *point ? site->points.items[*point - 1].bytes : 0;
}

/*
 * The least that the site held in each period, which shows growth even where usage rises and falls.
 * Periods have equal numbers of allocations, so the frees at exit all fall in the last; of that one
 * only the start counts.
 */
static void find_floors(const struct history *history, const struct site_history *site,
                        uint64_t floors[GROWTH_PERIODS])
{
	size_t period = 0;
	size_t point = 0;

	floors[0] = 0;
	for (size_t i = 0; i < history->samples.count && period < GROWTH_PERIODS - 1; i++) {
		uint64_t bytes = bytes_at(site, i, &point);
		uint64_t progress = history->samples.items[i].allocations * GROWTH_PERIODS;

		while (period < GROWTH_PERIODS - 1 &&
		       progress >= (period + 1) * history->now.allocations)
			floors[++period] = bytes;
		floors[period] = MIN(floors[period], bytes);
	}
}

uint64_t history_growth(const struct history *history, const struct site_history *site)
{
	uint64_t floors[GROWTH_PERIODS] = { 0 };
	size_t first = GROWTH_PERIODS - 1;
	size_t rises = 0;
	size_t last_rise = 0;
	size_t longest_wait = 0;

	if (site->points.count < FEWEST_RISES)
		return 0;
	find_floors(history, site, floors);
	while (first && floors[first - 1] <= floors[first])
		first--;
	for (size_t i = first + 1; i < GROWTH_PERIODS; i++) {
		if (floors[i] == floors[i - 1])
			continue;
		if (rises++)
			longest_wait = MAX(longest_wait, i - last_rise);
		last_rise = i;
	}
	/* An array that doubles waits twice as long each time, and has not stopped growing. */
	bool has_stopped = GROWTH_PERIODS - 1 - last_rise > 2 * longest_wait;

	if (rises < FEWEST_RISES || first > GROWTH_PERIODS / 2 || has_stopped)
		return 0;
	return floors[GROWTH_PERIODS - 1] - floors[first];
}

/* How much of the picture a site fills: on average, and at the peak. */
static double prominence(const struct history *history, const struct site_history *site,
                         size_t peak)
{
	size_t point = 0;
	double sum = (double)bytes_at(site, peak, &point) * (double)history->samples.count;

	point = 0;
	for (size_t i = 0; i < history->samples.count; i++)
		sum += (double)bytes_at(site, i, &point);
	return sum;
}

struct candidate {
	const struct site_history *site;
	double prominence;
};

static int most_prominent_first(const void *left, const void *right)
{
	const struct candidate *a = left;
	const struct candidate *b = right;
	int order = ORDER(b->prominence, a->prominence);

	return order ? order : ORDER(a->site->site, b->site->site);
}

static void draw_sites(const struct history *history, struct timeline *timeline)
{
	struct candidate *candidates = xcalloc(history->sites.count, sizeof *candidates);
	size_t count = 0;

	for (size_t i = 0; i < history->sites.count; i++) {
		const struct site_history *site = &history->sites.items[i];

		if (site->points.count)
			candidates[count++] =
				(struct candidate){ site,
				                    prominence(history, site, timeline->peak) };
	}
	qsort(candidates, count, sizeof *candidates, most_prominent_first);
	timeline->site_count = MIN(count, TIMELINE_SITES);
	for (size_t i = 0; i < timeline->site_count; i++) {
		size_t point = 0;

		timeline->sites[i] = candidates[i].site->site;
		for (size_t j = 0; j < timeline->samples.count; j++)
			timeline->samples.items[j].site_bytes[i] =
				bytes_at(candidates[i].site, j, &point);
	}
	free(candidates);
}

static void draw_footprint(const struct history *history, struct timeline *timeline)
{
	timeline->footprint.count = 0;
	for (size_t i = 0; i < history->process->footprint_points.count; i++) {
		struct footprint_point point = history->process->footprint_points.items[i];

		point.time_us = elapsed_us(history, point.time_us);
		array_push(&timeline->footprint, point);
	}
}

void history_draw(const struct history *history, struct timeline *timeline)
{
	timeline->samples.count = 0;
	timeline->peak = 0;
	for (size_t i = 0; i < history->samples.count; i++) {
		const struct moment *moment = &history->samples.items[i];

		array_push(&timeline->samples,
		           (struct sample){ .time_us = elapsed_us(history, moment->time_us),
		                            .events = moment->events,
		                            .allocations = moment->allocations,
		                            .live_bytes = moment->live_bytes });
		if (moment->live_bytes > history->samples.items[timeline->peak].live_bytes)
			timeline->peak = i;
	}
	draw_sites(history, timeline);
	draw_footprint(history, timeline);
}
