/* What was allocated between two moments of a run, and was still live at the second. */
#pragma once

#include "host/stacks/stack.h"
#include "host/util/failure.h"
#include "host/util/memory.h"

struct window_bound {
	bool is_set;
	uint32_t snapshot; /* or 0 if it is a time */
	uint32_t ms;      /* from the start of the recording; a snapshot's is set by the analysis */
	bool was_reached; /* in some trace */
};

struct block_count {
	uint64_t count, bytes;
};

struct window_figures {
	struct block_count live;      /* at the window's end */
	struct block_count remaining; /* of those, at the end of the trace */
	struct block_count lost;      /* of those, by the latest scan */
};

struct window_group {
	const struct stack *stack;
	struct window_figures figures;
};

/* Set the bounds, and leave the rest zeroed. It covers the gated processes. */
struct time_window {
	struct window_bound since, until;
	bool needs_folded_events;
	struct window_figures total;
	ARRAY(struct window_group) groups;
	struct id_map by_stack; /* index + 1 */
};

/* After the last trace: puts the biggest group first. False if the bounds fit no trace. */
bool time_window_finish(struct time_window *window, struct failure *failure);
void time_window_free(struct time_window *window);
