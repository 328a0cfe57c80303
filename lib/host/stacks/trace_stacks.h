/* Copies a trace's stacks into a pool, each at its first use. */
#pragma once

#include "host/stacks/stack.h"
#include "host/trace/model.h"

struct trace_stacks {
	const struct trace_catalog *catalog;
	struct stack_pool *pool;
	const struct stack **stacks;  /* by the catalog's ID */
	const struct frame **located; /* by location */
	const struct frame **bare;    /* by frame, for those without a location */
	const char *working_folder;
};

void trace_stacks_init(struct trace_stacks *stacks, const struct trace_catalog *catalog,
                       struct stack_pool *pool);
/* The stacks themselves stay in the pool. */
void trace_stacks_free(struct trace_stacks *stacks);
const struct stack *trace_stacks_get(struct trace_stacks *stacks, uint32_t id);

/* How many frames one of the catalog's stands for: one more for each inlined function. */
static inline uint32_t trace_stacks_depth(const struct trace_stacks *stacks, uint32_t frame_id)
{
	uint32_t count = stacks->catalog->frames.items[frame_id].location_count;

	return count ? count : 1;
}

/* One of those, from 0 for the innermost. */
const struct frame *trace_stacks_frame(struct trace_stacks *stacks, uint32_t frame_id,
                                       uint32_t depth);

/* Whether the frame is the user's only because the run was in a folder such as /usr/app. */
bool frame_is_in_working_folder(const struct frame *frame, const char *folder);
