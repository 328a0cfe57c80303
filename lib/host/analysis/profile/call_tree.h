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
	uint32_t parent;   /* a smaller index, but for the root */
	uint32_t function; /* an index */
};

/* The stacks that end at one node and are charged to one call site. */
struct stack_end {
	uint32_t node;
	const struct frame *site; /* NULL for the empty stack */
	uint64_t weights[WEIGHT_COUNT];
};

/* Starts zeroed. Holds frames of one pool. */
struct call_tree {
	ARRAY(struct call_node) nodes;         /* the first is the root, where empty stacks end */
	ARRAY(const struct frame *) functions; /* a frame in each; the first is the root's, NULL */
	ARRAY(struct stack_end) ends;
	struct id_map by_call, by_function, by_end;
};

void call_tree_free(struct call_tree *tree);

/* Where a stack ends, added if it is new. Valid until the next call. */
struct stack_end *call_tree_add(struct call_tree *tree, const struct stack *stack);
/* The same for a trace's stack. `known` has a 0 for each of those at first, and is kept. */
struct stack_end *call_tree_add_traced(struct call_tree *tree, struct trace_stacks *stacks,
                                       uint32_t *known, uint32_t stack, const struct frame *site);

/* "peak", "total", "count", "live" or "leaked". */
const char *weight_name(enum weight weight);
