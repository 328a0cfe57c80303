/*
 * Most blocks have one pointer to them, and so do all that they lead to. Each of those is kept by
 * the source of that pointer. Only the others, the core, need the search for dominators.
 */
#include "host/holders/retention.h"

#include "host/holders/big_array.h"
#include "host/holders/holder_tree.h"
#include "host/holders/sharing.h"
#include "shared/base/compiler.h"

struct retention {
	struct block_graph *graph;
	const root_array *roots;
	/* The core's nodes are node 0, the roots by their numbers, and then its blocks. */
	uint32_t node_count;
	uint32_t *node_of;  /* by block; 0 outside the core */
	uint32_t *block_of; /* by node */
	uint32_t *path_of;  /* by block: its node in `paths` */
	struct holder_tree paths;
	struct id_map root_paths; /* by the hash of an ownership */
	struct ownership last_owner;
	uint32_t last_root_path;
};

static void choose_core(struct retention *retention)
{
	const struct block_graph *graph = retention->graph;
	uint32_t *node_of = retention->node_of;

	for (size_t i = 0; i < graph->pointers.count; i++) {
		struct edge pointer = graph->pointers.items[i];

		node_of[pointer.to] = 1;
		if (!(pointer.from & IN_ROOT))
			node_of[pointer.from] = 1;
	}
	for (size_t block = graph->blocks.count; block--;)
		if (node_of[block] && !(graph->first_sources[block] & IN_ROOT))
			node_of[graph->first_sources[block]] = 1;
	for (uint32_t block = 0; block < graph->blocks.count; block++) {
		if (node_of[block]) {
			retention->block_of[retention->node_count] = block;
			node_of[block] = retention->node_count++;
		}
	}
}

static uint32_t node_of_source(const struct retention *retention, uint32_t source)
{
	return source & IN_ROOT ? (uint32_t)retention->graph->root_words.items[source - IN_ROOT]
	                        : retention->node_of[source];
}

static int by_rank(const void *left, const void *right, void *context)
{
	const struct root *roots = context;
	const struct edge *a = left;
	const struct edge *b = right;
	int order = ORDER(roots[a->to].rank, roots[b->to].rank);

	return order ? order : ORDER(a->to, b->to);
}

/* Node 0 points to each variable, and a variable to its members. Takes the graph's pointers. */
static struct adjacency link_core(struct retention *retention)
{
	struct block_graph *graph = retention->graph;
	const root_array *roots = retention->roots;
	edge_array *edges = &graph->pointers;

	for (struct edge *edge = edges->items; edge < edges->items + edges->count; edge++)
		*edge = (struct edge){ node_of_source(retention, edge->from),
			               retention->node_of[edge->to] };
	array_reserve(edges, edges->count + retention->node_count);
	for (uint32_t node = (uint32_t)roots->count; node < retention->node_count; node++)
		edges->items[edges->count++] = (struct edge){
			node_of_source(retention, graph->first_sources[retention->block_of[node]]),
			node
		};
	struct edge *to_roots = edges->items + edges->count;

	for (uint32_t root = 1; root < roots->count; root++)
		edges->items[edges->count++] = (struct edge){ roots->items[root].whole, root };
	qsort_r(to_roots, roots->count - 1, sizeof *to_roots, by_rank, roots->items);
	struct adjacency core = adjacency_make(edges, retention->node_count);

	array_free(edges);
	return core;
}

static uint32_t path_of_owner(struct retention *retention, struct ownership owner)
{
	const struct ownership *last = &retention->last_owner;

	if (owner.root == last->root && owner.sharer == last->sharer &&
	    owner.has_more_sharers == last->has_more_sharers)
		return retention->last_root_path;
	uint64_t *path = id_map_slot(&retention->root_paths,
	                             (uint64_t)owner.root << 32 |
	                                     (2 * (uint64_t)owner.sharer + owner.has_more_sharers));

	if (!*path)
		*path = holder_tree_add_root(&retention->paths,
		                             ownership_name(owner, retention->roots));
	retention->last_owner = owner;
	return retention->last_root_path = (uint32_t)*path;
}

static void add_block(struct retention *retention, uint32_t number, uint32_t keepers_path)
{
	const struct graph_block *block = &retention->graph->blocks.items[number];

	retention->path_of[number] = holder_tree_add_block(&retention->paths, keepers_path,
	                                                   block->stack, graph_block_size(block));
}

static void add_core(struct retention *retention)
{
	const root_array *roots = retention->roots;
	struct adjacency core = link_core(retention);
	uint32_t *ranks = xcalloc(core.first[1], sizeof *ranks);

	for (uint32_t edge = 0; edge < core.first[1]; edge++)
		ranks[edge] = roots->items[core.targets[edge]].rank;
	struct dominator_tree tree = dominators_find(&core, ranks);
	struct sharing *sharing = sharing_find(&core, &tree, roots);

	for (uint32_t i = 0; i < tree.count; i++) {
		uint32_t node = tree.order[i];
		uint32_t keeper = tree.parent[node];

		if (node >= roots->count)
			add_block(retention, retention->block_of[node],
			          keeper >= roots->count
			                  ? retention->path_of[retention->block_of[keeper]]
			                  : path_of_owner(retention,
			                                  sharing_owner_of(sharing, node)));
	}
	sharing_free(sharing);
	dominator_tree_free(&tree);
	adjacency_free(&core);
	free(ranks);
}

static void add_rest(struct retention *retention)
{
	for (uint32_t block = 0; block < retention->graph->blocks.count; block++) {
		uint32_t source = retention->graph->first_sources[block];

		if (retention->path_of[block])
			continue;
		add_block(retention, block,
		          source & IN_ROOT
		                  ? path_of_owner(retention,
		                                  (struct ownership){ .root = node_of_source(
									      retention, source) })
		                  : retention->path_of[source]);
	}
}

void retention_find(struct block_graph *graph, const root_array *roots,
                    struct trace_holders *holders)
{
	size_t count = graph->blocks.count;
	struct retention retention = {
		.graph = graph,
		.roots = roots,
		.node_count = (uint32_t)roots->count,
		.node_of = big_array(count, sizeof(uint32_t)),
		.block_of = big_array(roots->count + count, sizeof(uint32_t)),
		.path_of = big_array(count, sizeof(uint32_t)),
	};

	choose_core(&retention);
	add_core(&retention);
	add_rest(&retention);
	holder_tree_finish(&retention.paths, holders);
	id_map_free(&retention.root_paths);
	free(retention.node_of);
	free(retention.block_of);
	free(retention.path_of);
}
