/*
 * Lengauer and Tarjan's algorithm, in its simple form. The variants that climb the tree are quicker
 * on most graphs, but quadratic on a list whose items are in a table too.
 */
#include "host/holders/dominators.h"

#include "host/holders/big_array.h"

#include <sys/param.h>

/* Vertices are the nodes as the depth-first search numbers them. So are all these fields. */
struct vertex {
	uint32_t ancestor;  /* its parent in the search, until paths are compressed */
	uint32_t lowest;    /* of the vertices up to that ancestor, the one with the least `semi` */
	uint32_t semi;      /* its semidominator */
	uint32_t dominator; /* while it waits in a bucket, the next one there */
	uint32_t bucket;    /* the first of the waiting vertices whose `semi` it is, or 0 */
	uint32_t first_predecessor; /* an index, or 0; its parent is not listed */
};

struct predecessor {
	uint32_t vertex, next;
};

struct search {
	struct adjacency *graph;
	struct vertex *vertices;
	uint32_t count;
	uint32_t *node_of, *vertex_of; /* the latter is 0 until the node is found */
	ARRAY(struct predecessor) predecessors;
	uint32_t *stack;
};

struct adjacency adjacency_make(const edge_array *edges, uint32_t node_count)
{
	struct adjacency graph = { node_count, big_array((size_t)node_count + 1, sizeof(uint32_t)),
		                   big_array(edges->count, sizeof(uint32_t)) };

	for (size_t i = 0; i < edges->count; i++)
		graph.first[edges->items[i].from]++;
	for (uint32_t node = 0; node < node_count; node++)
		graph.first[node + 1] += graph.first[node];
	for (size_t i = edges->count; i--;)
		graph.targets[--graph.first[edges->items[i].from]] = edges->items[i].to;
	return graph;
}

void adjacency_free(struct adjacency *graph)
{
	free(graph->first);
	free(graph->targets);
}

static uint32_t add_vertex(struct search *search, uint32_t node, uint32_t parent)
{
	uint32_t vertex = search->count++;

	search->vertices[vertex] = (struct vertex){ .ancestor = parent, .lowest = vertex };
	search->node_of[vertex] = node;
	search->vertex_of[node] = vertex;
	return vertex;
}

static void add_predecessor(struct search *search, uint32_t vertex, uint32_t from)
{
	uint32_t *first = &search->vertices[vertex].first_predecessor;

	array_push(&search->predecessors, (struct predecessor){ from, *first });
	*first = (uint32_t)search->predecessors.count - 1;
}

/* Vertices below `rank_start` were found through a lower rank. The stack holds edges' indexes. */
static void search_from(struct search *search, uint32_t start, uint32_t rank_start)
{
	const uint32_t *first = search->graph->first;
	uint32_t *targets = search->graph->targets;
	uint32_t vertex = add_vertex(search, start, 0);
	uint32_t edge = first[start];
	size_t depth = 0;

	while (vertex) {
		uint32_t node = search->node_of[vertex];

		if (edge == first[node + 1]) {
			vertex = search->vertices[vertex].ancestor;
			edge = depth ? search->stack[--depth] : 0;
			continue;
		}
		uint32_t target = targets[edge++];
		uint32_t known = search->vertex_of[target];

		if (!known && target) {
			search->stack[depth++] = edge;
			vertex = add_vertex(search, target, vertex);
			edge = first[target];
		} else if (known < rank_start) {
			targets[edge - 1] = node;
		} else if (known != vertex) {
			add_predecessor(search, known, vertex);
		}
	}
}

static void search_all(struct search *search, const uint32_t *ranks)
{
	uint32_t rank_start = add_vertex(search, 0, 0) + 1;

	for (uint32_t edge = 0; edge < search->graph->first[1]; edge++) {
		uint32_t *target = &search->graph->targets[edge];
		uint32_t known = search->vertex_of[*target];

		if (edge && ranks[edge] != ranks[edge - 1])
			rank_start = search->count;
		if (!known && *target)
			search_from(search, *target, rank_start);
		else if (known < rank_start)
			*target = 0;
		else
			add_predecessor(search, known, 0);
	}
}

/* Of the vertices above `limit` on the way up from `start`, the one with the least `semi`. */
static uint32_t lowest_above(const struct search *search, uint32_t start, uint32_t limit)
{
	struct vertex *vertices = search->vertices;
	size_t depth = 0;

	for (uint32_t at = start; vertices[at].ancestor > limit; at = vertices[at].ancestor)
		search->stack[depth++] = at;
	while (depth--) {
		struct vertex *vertex = &vertices[search->stack[depth]];
		const struct vertex *ancestor = &vertices[vertex->ancestor];

		if (vertices[ancestor->lowest].semi < vertices[vertex->lowest].semi)
			vertex->lowest = ancestor->lowest;
		vertex->ancestor = ancestor->ancestor;
	}
	return vertices[start].lowest;
}

/* Each vertex there gets its dominator, or else a vertex that has the same one. */
static void empty_bucket(const struct search *search, uint32_t owner)
{
	struct vertex *vertices = search->vertices;

	for (uint32_t at = vertices[owner].bucket, next; at; at = next) {
		uint32_t lowest = owner ? lowest_above(search, at, owner) : at;

		next = vertices[at].dominator;
		vertices[at].dominator = vertices[lowest].semi < owner ? lowest : owner;
	}
}

static void find_semidominator(const struct search *search, uint32_t number)
{
	struct vertex *vertices = search->vertices;
	struct vertex *vertex = &vertices[number];
	uint32_t semi = vertex->ancestor;

	for (uint32_t i = vertex->first_predecessor; i; i = search->predecessors.items[i].next) {
		uint32_t from = search->predecessors.items[i].vertex;

		if (from > number)
			from = vertices[lowest_above(search, from, number)].semi;
		semi = MIN(semi, from);
	}
	vertex->semi = vertex->dominator = semi;
	if (semi != vertex->ancestor) {
		vertex->dominator = vertices[semi].bucket;
		vertices[semi].bucket = number;
	}
}

struct dominator_tree dominators_find(struct adjacency *graph, const uint32_t *ranks)
{
	struct search search = { .graph = graph,
		                 .vertices = big_array(graph->node_count, sizeof(struct vertex)),
		                 .node_of = big_array(graph->node_count, sizeof(uint32_t)),
		                 .vertex_of = big_array(graph->node_count, sizeof(uint32_t)),
		                 .stack = big_array(graph->node_count, sizeof(uint32_t)) };
	struct vertex *vertices = search.vertices;

	big_array_reserve(&search.predecessors, (size_t)graph->first[graph->node_count] + 1);
	search.predecessors.count = 1;
	search_all(&search, ranks);
	for (uint32_t number = search.count; --number;) {
		empty_bucket(&search, number);
		find_semidominator(&search, number);
	}
	empty_bucket(&search, 0);
	struct dominator_tree tree = { search.count, search.node_of, search.vertex_of };

	for (uint32_t number = 1; number < search.count; number++) {
		struct vertex *vertex = &vertices[number];

		if (vertex->dominator != vertex->semi)
			vertex->dominator = vertices[vertex->dominator].dominator;
		tree.parent[tree.order[number]] = tree.order[vertex->dominator];
	}
	array_free(&search.predecessors);
	free(search.stack);
	free(vertices);
	return tree;
}

void dominator_tree_free(struct dominator_tree *tree)
{
	free(tree->order);
	free(tree->parent);
}
