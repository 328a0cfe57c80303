/*
 * The frame that a profile charges an allocation to: the innermost in the user's own code, or
 * else in any but the C runtime, that is no allocator wrapper. This extends stack_site(), whose
 * list of wrappers baselines depend on, by guessing at more from their names.
 */
#pragma once

#include "host/stacks/trace_stacks.h"

/* A stack's site is its innermost frame of the highest rank. */
enum site_rank {
	RANK_RUNTIME,
	RANK_WRAPPER,
	RANK_NAMELESS, /* in a stripped library, where an address tells the user nothing */
	RANK_LIBRARY,
	RANK_OWN_WRAPPER,
	RANK_OWN
};

enum site_rank call_site_rank(const struct frame *frame);
/* Tells sites apart as a reader can: without lines, by function. `site` may be NULL. Never 0. */
uint64_t call_site_key(const struct frame *site);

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
