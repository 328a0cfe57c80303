/* The one count of events, which the recorder, a fold and an analysis all make. */
#pragma once

#include "host/trace/model.h"

/* Without branches: whether the next event allocates or frees cannot be predicted. */
static inline void totals_count(struct trace_totals *totals, const struct trace_event *events,
                                size_t count)
{
	uint64_t live = totals->live_bytes;
	uint64_t peak = totals->peak_bytes;
	uint64_t allocations = 0;
	uint64_t allocated = 0;

	for (const struct trace_event *event = events; event < events + count; event++) {
		uint64_t if_allocation = -(uint64_t)(event->kind == EVENT_ALLOC);
		uint64_t added = event->block.size & if_allocation;

		allocations -= if_allocation;
		allocated += added;
		live += 2 * added - event->block.size;
		peak = live > peak ? live : peak;
	}
	totals->allocations += allocations;
	totals->frees += count - allocations;
	totals->allocated_bytes += allocated;
	totals->live_bytes = live;
	totals->peak_bytes = peak;
}

static inline uint64_t totals_events(const struct trace_totals *totals)
{
	return totals->allocations + totals->frees;
}
