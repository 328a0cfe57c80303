#include "host/holders/sharing.h"

#include "host/holders/big_array.h"
#include "host/trace/model.h"

#define SEVERAL UINT32_MAX

enum {
	/* Two are named, and the third tells that there are others. */
	NEAREST_KEPT = 3
};

struct nearest_roots {
	uint32_t roots[NEAREST_KEPT];
};

struct sharing {
	const struct adjacency *graph;
	const uint32_t *parent;
	const root_array *roots;
	uint32_t *direct; /* by node: the one root that points to it, or 0, or SEVERAL */
	struct nearest_roots *nearest; /* by node, for the children of node 0 */
};

static bool is_root(const struct sharing *sharing, uint32_t node)
{
	return node < sharing->roots->count;
}

static void find_direct_roots(struct sharing *sharing)
{
	const struct adjacency *graph = sharing->graph;

	for (uint32_t root = 1; root < sharing->roots->count; root++) {
		for (uint32_t edge = graph->first[root]; edge < graph->first[root + 1]; edge++) {
			uint32_t *direct = &sharing->direct[graph->targets[edge]];

			*direct = *direct && *direct != root ? SEVERAL : root;
		}
	}
}

/* The graph with each child of node 0 standing for all that it dominates. */
static struct adjacency condense(const struct sharing *sharing, const struct dominator_tree *tree)
{
	const struct adjacency *graph = sharing->graph;
	uint32_t *top = big_array(graph->node_count, sizeof *top);
	edge_array edges = { 0 };

	big_array_reserve(&edges, graph->first[graph->node_count]);
	for (uint32_t i = 1; i < tree->count; i++) {
		uint32_t node = tree->order[i];

		top[node] = tree->parent[node] ? top[tree->parent[node]] : node;
		for (uint32_t edge = graph->first[node]; edge < graph->first[node + 1]; edge++) {
			uint32_t target = graph->targets[edge];

			if (!tree->parent[target] && target != top[node])
				array_push(&edges, (struct edge){ top[node], target });
		}
	}
	struct adjacency condensed = adjacency_make(&edges, graph->node_count);

	array_free(&edges);
	free(top);
	return condensed;
}

static bool add_if_new(struct nearest_roots *nearest, uint32_t root)
{
	for (size_t i = 0; i < NEAREST_KEPT && nearest->roots[i] != root; i++) {
		if (!nearest->roots[i]) {
			nearest->roots[i] = root;
			return true;
		}
	}
	return false;
}

/* A breadth-first search from all variables at once. The queue has pairs of a root and a node. */
static void find_nearest_roots(struct sharing *sharing, const struct dominator_tree *tree)
{
	struct adjacency graph = condense(sharing, tree);
	edge_array queue = { 0 };

	sharing->nearest = big_array(graph.node_count, sizeof *sharing->nearest);
	big_array_reserve(&queue, (size_t)NEAREST_KEPT * graph.node_count);
	for (uint32_t root = 1; root < sharing->roots->count; root++)
		array_push(&queue, (struct edge){ root, root });
	for (size_t i = 0; i < queue.count; i++) {
		struct edge next = queue.items[i];

		for (uint32_t edge = graph.first[next.to]; edge < graph.first[next.to + 1]; edge++)
			if (add_if_new(&sharing->nearest[graph.targets[edge]], next.from))
				array_push(&queue, (struct edge){ next.from, graph.targets[edge] });
	}
	array_free(&queue);
	adjacency_free(&graph);
}

struct sharing *sharing_find(const struct adjacency *graph, const struct dominator_tree *tree,
                             const root_array *roots)
{
	struct sharing *sharing = xmalloc(sizeof *sharing);
	uint32_t node = (uint32_t)roots->count;

	*sharing = (struct sharing){ graph, tree->parent, roots,
		                     big_array(graph->node_count, sizeof(uint32_t)), NULL };
	find_direct_roots(sharing);
	while (node < graph->node_count && tree->parent[node])
		node++;
	if (node < graph->node_count)
		find_nearest_roots(sharing, tree);
	return sharing;
}

void sharing_free(struct sharing *sharing)
{
	free(sharing->direct);
	free(sharing->nearest);
	free(sharing);
}

/*
 * The root that a programmer would call the block by, or 0: the only one that points straight to
 * it. But the head of a list belongs with the rest of that list, which its tail reaches too.
 */
static uint32_t namesake_of(const struct sharing *sharing, uint32_t node)
{
	const struct adjacency *graph = sharing->graph;

	if (!sharing->direct[node] || sharing->direct[node] == SEVERAL)
		return 0;
	for (uint32_t edge = graph->first[node]; edge < graph->first[node + 1]; edge++)
		if (graph->targets[edge] != node &&
		    is_root(sharing, sharing->parent[graph->targets[edge]]))
			return 0;
	return sharing->direct[node];
}

static uint32_t variable_of(const root_array *roots, uint32_t root)
{
	while (roots->items[root].whole)
		root = roots->items[root].whole;
	return root;
}

struct ownership sharing_owner_of(const struct sharing *sharing, uint32_t node)
{
	uint32_t dominator = sharing->parent[node];
	uint32_t namesake = sharing->direct[node] == dominator ? 0 : namesake_of(sharing, node);

	if (dominator)
		return namesake ? (struct ownership){ namesake, dominator, false }
		                : (struct ownership){ dominator, 0, false };
	const uint32_t *nearest = sharing->nearest[node].roots;
	bool swaps = namesake ? nearest[0] != variable_of(sharing->roots, namesake)
	                      : nearest[1] < nearest[0];

	return (struct ownership){ namesake ? namesake : nearest[swaps], nearest[!swaps],
		                   nearest[2] != 0 };
}

char *ownership_name(struct ownership ownership, const root_array *roots)
{
	const char *name = roots->items[ownership.root].name;

	if (!ownership.sharer)
		return xstrdup(name);
	bool is_within = variable_of(roots, ownership.root) == variable_of(roots, ownership.sharer);

	return concat(name, TRACE_SHARED_MARK,
	              is_within ? "other members" : roots->items[ownership.sharer].name,
	              ownership.has_more_sharers ? " and others" : "", NULL);
}
