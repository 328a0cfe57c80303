/* The one count of events, which the recorder, a fold and an analysis all make. */
#pragma once

#include "host/trace/model.h"
#include "shared/base/compiler.h"

#include <sys/param.h>

/* Without branches: whether the next event allocates or frees cannot be predicted. */
static ALWAYS_INLINE void totals_take(struct trace_totals *totals, bool is_allocation,
                                      uint64_t size)
{
	uint64_t added = size & -(uint64_t)is_allocation;

	totals->allocations += is_allocation;
	totals->frees += !is_allocation;
	totals->allocated_bytes += added;
	totals->live_bytes += 2 * added - size;
	if (!__builtin_constant_p(is_allocation) || is_allocation)
		totals->peak_bytes = MAX(totals->peak_bytes, totals->live_bytes);
}

static inline void totals_count(struct trace_totals *totals, const struct trace_event *events,
                                size_t count)
{
	struct trace_totals sum = *totals; /* a local copy can stay in registers */

	for (size_t i = 0; i < count; i++)
		totals_take(&sum, events[i].kind == EVENT_ALLOC, events[i].block.size);
	*totals = sum;
}

static inline uint64_t totals_events(const struct trace_totals *totals)
{
	return totals->allocations + totals->frees;
}
