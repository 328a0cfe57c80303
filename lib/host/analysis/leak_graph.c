#include "host/analysis/leak_graph.h"

struct edge_index edge_index_of(size_t node_count, const struct leak_edge *edges, size_t edge_count)
{
	struct edge_index index = { xcalloc(node_count, sizeof(size_t)),
		                    xcalloc(edge_count, sizeof(size_t)) };

	for (size_t i = edge_count; i--;) {
		index.next[i] = index.first[edges[i].from];
		index.first[edges[i].from] = i + 1;
	}
	return index;
}

void edge_index_free(struct edge_index *index)
{
	free(index->first);
	free(index->next);
}

struct graph {
	const struct suppression **rules;
	size_t node_count;
	const struct leak_edge *edges;
	struct edge_index index;
	bool *matched;
};

/* Gives the rule, or the lack of one, of each such node to all unmatched nodes that it reaches. */
static void flood(struct graph *graph, bool from_suppressed)
{
	ARRAY(size_t) pending = { 0 };

	for (size_t node = 0; node < graph->node_count; node++)
		if ((graph->rules[node] != NULL) == from_suppressed)
			array_push(&pending, node);
	while (pending.count) {
		size_t node = pending.items[--pending.count];

		for (size_t at = graph->index.first[node]; at; at = graph->index.next[at - 1]) {
			size_t held = graph->edges[at - 1].to;

			if (graph->matched[held] || (graph->rules[held] != NULL) == from_suppressed)
				continue;
			graph->rules[held] = graph->rules[node];
			array_push(&pending, held);
		}
	}
	array_free(&pending);
}

void spread_suppressions(const struct suppression **rules, size_t node_count,
                         const struct leak_edge *edges, size_t edge_count)
{
	struct graph graph = { rules, node_count, edges,
		               edge_index_of(node_count, edges, edge_count),
		               xcalloc(node_count, sizeof(bool)) };

	for (size_t i = 0; i < node_count; i++)
		graph.matched[i] = rules[i] != NULL;
	flood(&graph, true);
	/* What a reported leak holds as well is reported with it. */
	flood(&graph, false);
	edge_index_free(&graph.index);
	free(graph.matched);
}
