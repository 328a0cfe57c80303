/*
 * Dominators in a directed graph. One node dominates another if every path from node 0 to the other
 * leads through it; so the other could not be reached without it.
 */
#pragma once

#include "host/util/memory.h"

#include <stdint.h>

struct edge {
	uint32_t from, to;
};

typedef ARRAY(struct edge) edge_array;

/* The edges from node N are those from first[N] up to first[N + 1], in the order given. */
struct adjacency {
	uint32_t node_count;
	uint32_t *first, *targets;
};

struct adjacency adjacency_make(const edge_array *edges, uint32_t node_count);
void adjacency_free(struct adjacency *graph);

struct dominator_tree {
	uint32_t count;   /* of the nodes that can be reached */
	uint32_t *order;  /* those nodes, from node 0; each comes after its dominators */
	uint32_t *parent; /* by node: the nearest that dominates it */
};

/*
 * `ranks` has a number for each edge from node 0, and does not fall. What can be reached through
 * edges of a low rank is taken to be out of reach of the higher ones: the edges that would lead
 * there are turned into loops. Takes O(m log n) time.
 */
struct dominator_tree dominators_find(struct adjacency *graph, const uint32_t *ranks);
void dominator_tree_free(struct dominator_tree *tree);
