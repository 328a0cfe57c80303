/* Stacks merged by function, from the outermost call in: what a flame graph shows. */
#pragma once

#include "host/stacks/trace_stacks.h"

#include <assert.h>

enum weight {
	WEIGHT_PEAK,
	WEIGHT_TOTAL,
	WEIGHT_CALLS,
	WEIGHT_LIVE,
	WEIGHT_LEAKED,
	WEIGHT_COUNT
};

static_assert(WEIGHT_COUNT < 32, "a set of weights is the bits of an unsigned");

#define ALL_WEIGHTS ((1U << WEIGHT_COUNT) - 1)

struct call_node {
	uint32_t parent;                /* a smaller index, but for the root */
	uint32_t function;              /* an index */
	uint64_t weights[WEIGHT_COUNT]; /* of the stacks that end here */
};

/* Starts zeroed. Holds frames of one pool. */
struct call_tree {
	ARRAY(struct call_node) nodes;         /* the first is the root, where empty stacks end */
	ARRAY(const struct frame *) functions; /* a frame in each; the first is the root's, NULL */
	struct id_map by_call, by_function;
};

void call_tree_free(struct call_tree *tree);

/* The node where a stack ends, added if it is new. Valid until the next call. */
struct call_node *call_tree_add(struct call_tree *tree, const struct stack *stack);
/* The same for a trace's stack. `known` has a 0 for each of those at first, and is kept. */
struct call_node *call_tree_add_traced(struct call_tree *tree, struct trace_stacks *stacks,
                                       uint32_t *known, uint32_t stack);

/* "peak", "total", "count", "live" or "leaked". */
const char *weight_name(enum weight weight);
