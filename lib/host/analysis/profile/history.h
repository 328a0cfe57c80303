/*
 * What each site of one process held over time, in bounded space. The run is cut into a few
 * hundred slices, and each is sampled at its highest point, so no spike is missed.
 */
#pragma once

#include "host/analysis/profile/profile.h"
#include "shared/base/compiler.h"

struct site_point {
	size_t sample; /* from this one on */
	uint64_t bytes;
};

struct site_history {
	uint32_t site; /* its index in the profile */
	struct level level;
	ARRAY(struct site_point) points;
};

struct history {
	const struct trace_process *process;
	struct moment now, high; /* `high` is the slice's; its `events` is 0 while that is empty */
	uint64_t high_number;
	uint64_t start_us, end_us, slice_events;
	uint64_t last_event, deadline_us; /* of the slice */
	ARRAY(struct moment) samples;
	ARRAY(struct site_history) sites;
};

void history_begin(struct history *history, const struct trace_process *process);
/* Samples a moment among folded events, to which the caller has brought the sites' levels. */
void history_jump(struct history *history, struct moment moment);
void history_next_slice(struct history *history, uint64_t time_us);
void history_end(struct history *history);
void history_free(struct history *history);

/* `site` is an index in `history->sites`. */
static inline void history_add(struct history *history, uint32_t site, uint64_t time_us,
                               bool is_allocation, uint64_t change)
{
	struct moment *now = &history->now;

	if (unlikely(now->events == history->last_event || time_us >= history->deadline_us))
		history_next_slice(history, time_us);
	level_change(&history->sites.items[site].level, history->high_number, change);
	now->time_us = time_us;
	now->events++;
	now->allocations += is_allocation;
	now->live_bytes += change;
	if (unlikely(now->live_bytes > history->high.live_bytes || !history->high.events)) {
		history->high = *now;
		history->high_number++;
	}
}

/* After the end: how many bytes the site gained, if it grew steadily to the end; else 0. */
uint64_t history_growth(const struct history *history, const struct site_history *site);
/* After the end: replaces all of the timeline but its command. */
void history_draw(const struct history *history, struct timeline *timeline);
