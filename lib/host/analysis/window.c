#include "host/analysis/window.h"

#include "shared/base/compiler.h"

#include <inttypes.h>

static int biggest_first(const void *left, const void *right)
{
	const struct window_group *a = left;
	const struct window_group *b = right;
	int order = ORDER(b->figures.live.bytes, a->figures.live.bytes);

	if (!order)
		order = ORDER(b->figures.live.count, a->figures.live.count);
	return order ? order
	             : ORDER(a->stack ? a->stack->identity : 0, b->stack ? b->stack->identity : 0);
}

static bool has_snapshot(const struct window_bound *bound, struct failure *failure)
{
	return !bound->snapshot || bound->was_reached ||
	       failure_set(failure,
	                   "the trace has no snapshot %" PRIu32 " (for a time, write %" PRIu32 "s)",
	                   bound->snapshot, bound->snapshot);
}

bool time_window_finish(struct time_window *window, struct failure *failure)
{
	const struct window_bound *since = &window->since;
	const struct window_bound *until = &window->until;

	if (!has_snapshot(since, failure) || !has_snapshot(until, failure))
		return false;
	if (window->needs_folded_events)
		return failure_set(
			failure,
			"that window needs events that --max-trace-size has folded into "
			"totals: end it later or not at all, or record with a larger size");
	if (since->is_set && !since->was_reached)
		return failure_set(failure, "the trace ends before the time given to --since");
	if (until->is_set &&
	    (since->snapshot && until->snapshot ? since->snapshot >= until->snapshot
	                                        : since->ms >= until->ms))
		return failure_set(failure, "--until must be later than --since");
	if (window->groups.count)
		qsort(window->groups.items, window->groups.count, sizeof *window->groups.items,
		      biggest_first);
	return true;
}

void time_window_free(struct time_window *window)
{
	array_free(&window->groups);
	id_map_free(&window->by_stack);
}
