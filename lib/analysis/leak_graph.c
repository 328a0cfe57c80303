#include "analysis/leak_graph.h"

struct graph {
	const struct rule **rules;
	size_t node_count;
	const struct leak_edge *edges;
	size_t *first_edge, *next_edge; /* index + 1, chained by the node that they leave */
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

		for (size_t at = graph->first_edge[node]; at; at = graph->next_edge[at - 1]) {
			size_t held = graph->edges[at - 1].to;

			if (graph->matched[held] || (graph->rules[held] != NULL) == from_suppressed)
				continue;
			graph->rules[held] = graph->rules[node];
			array_push(&pending, held);
		}
	}
	array_free(&pending);
}

void spread_suppressions(const struct rule **rules, size_t node_count,
                         const struct leak_edge *edges, size_t edge_count)
{
	struct graph graph = { rules,
		               node_count,
		               edges,
		               xcalloc(node_count, sizeof(size_t)),
		               xcalloc(edge_count, sizeof(size_t)),
		               xcalloc(node_count, sizeof(bool)) };

	for (size_t i = 0; i < node_count; i++)
		graph.matched[i] = rules[i] != NULL;
	for (size_t i = 0; i < edge_count; i++) {
		graph.next_edge[i] = graph.first_edge[edges[i].from];
		graph.first_edge[edges[i].from] = i + 1;
	}
	flood(&graph, true);
	/* What a reported leak holds as well is reported with it. */
	flood(&graph, false);
	free(graph.first_edge);
	free(graph.next_edge);
	free(graph.matched);
}
