/*
 * Sums blocks by the path that keeps them alive: a root, and then the call sites of the blocks that
 * dominate them. A site is in a path once, so a list or a tree is one step, however deep it is.
 */
#pragma once

#include "host/trace/model.h"
#include "host/util/id_map.h"

struct holder_node {
	struct trace_holder holder; /* with only its own blocks, until the tree is finished */
	uint32_t depth;
	uint32_t last_site,
		last_step; /* the look-up that was made here last, if `last_step` is set */
};

/* Starts zeroed. Nodes are numbered from 1. */
struct holder_tree {
	ARRAY(struct holder_node) nodes;
	struct id_map steps; /* by node and site */
};

/* Takes over the name. */
uint32_t holder_tree_add_root(struct holder_tree *tree, const char *name);
/* Counts a block that is kept by one at the node `from`, and returns its own node. */
uint32_t holder_tree_add_block(struct holder_tree *tree, uint32_t from, uint32_t site,
                               uint64_t size);

/* Gives `holders` the totals and the biggest paths, with names for holders_free(). Frees the tree.
 */
void holder_tree_finish(struct holder_tree *tree, struct trace_holders *holders);
void holders_free(struct trace_holders *holders);
