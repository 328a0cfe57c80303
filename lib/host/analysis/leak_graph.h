/* The pointers among lost blocks. Nodes are blocks or findings. */
#pragma once

#include "host/analysis/gate/suppressions.h"

struct leak_edge {
	size_t from, to;
};

/* Each node's edges in their order, chained by index + 1. */
struct edge_index {
	size_t *first; /* by node */
	size_t *next;  /* by edge */
};

struct edge_index edge_index_of(size_t node_count, const struct leak_edge *edges,
                                size_t edge_count);
void edge_index_free(struct edge_index *index);

/* Extends suppressions to whatever the suppressed alone point to. `rules` has the rule that matched
 * each node, or NULL; held nodes get their holder's. */
void spread_suppressions(const struct suppression **rules, size_t node_count,
                         const struct leak_edge *edges, size_t edge_count);

struct shaped_block {
	uint64_t request, size;
	bool indirect;
	struct leak_shape *shape; /* its finding's; NULL if it is not reported */
};

/* Adds what each root holds to its shape. */
void find_shapes(const struct shaped_block *blocks, size_t block_count,
                 const struct leak_edge *edges, size_t edge_count);
