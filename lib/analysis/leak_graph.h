/* Extends suppressions to whatever the suppressed alone point to. Nodes are blocks or findings. */
#pragma once

#include "analysis/suppressions.h"

struct leak_edge {
	size_t from, to;
};

/* `rules` has the rule that matched each node, or NULL; held nodes get their holder's. */
void spread_suppressions(const struct rule **rules, size_t node_count,
                         const struct leak_edge *edges, size_t edge_count);
