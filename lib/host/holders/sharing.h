/*
 * Names the root for a block that no other block dominates. That is plain if one root does. But a
 * block may be reached from several, and then counts for none of them alone.
 */
#pragma once

#include "host/holders/dominators.h"
#include "host/holders/roots.h"

#include <stdbool.h>

/* In the graph, each root is the node of its number, and all later nodes are blocks. */
struct sharing *sharing_find(const struct adjacency *graph, const struct dominator_tree *tree,
                             const root_array *roots);
void sharing_free(struct sharing *sharing);

struct ownership {
	uint32_t root;
	uint32_t sharer; /* another root that reaches the block; or 0 */
	bool has_more_sharers;
};

/* For a block whose parent in the tree is a root, or node 0. */
struct ownership sharing_owner_of(const struct sharing *sharing, uint32_t node);
/* "global a", "global a, shared with global b and others". The caller frees it. */
char *ownership_name(struct ownership ownership, const root_array *roots);
