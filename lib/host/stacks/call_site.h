/*
 * The frame that a profile charges an allocation to: the innermost in the user's own code, or
 * else in any but the C runtime, that is no allocator wrapper. This extends stack_site(), whose
 * list of wrappers baselines depend on, by guessing at more from their names.
 */
#pragma once

#include "host/stacks/trace_stacks.h"

struct call_sites {
	struct trace_stacks *stacks;
	struct site_choice *by_frame; /* by the catalog's ID */
	uint32_t *by_stack;           /* likewise: the catalog's frame that was chosen, or 0 */
	ARRAY(uint32_t) missing;
};

void call_sites_init(struct call_sites *sites, struct trace_stacks *stacks);
void call_sites_free(struct call_sites *sites);
/* NULL for the empty stack. */
const struct frame *call_site_of(struct call_sites *sites, uint32_t stack);
