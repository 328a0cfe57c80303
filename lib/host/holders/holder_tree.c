#include "host/holders/holder_tree.h"

#include "shared/base/compiler.h"

#include <sys/param.h>

enum {
	/* Beyond this, and at the end of the longest path, a block counts with its keeper. */
	MAX_NODES = 1 << 19,
	MAX_STORED_NODES = 2000
};

static uint32_t add_node(struct holder_tree *tree, struct holder_node node)
{
	if (!tree->nodes.count)
		array_push(&tree->nodes, (struct holder_node){ 0 });
	array_push(&tree->nodes, node);
	return (uint32_t)tree->nodes.count - 1;
}

uint32_t holder_tree_add_root(struct holder_tree *tree, const char *name)
{
	return add_node(tree, (struct holder_node){ .holder.root = name });
}

static uint32_t new_step(struct holder_tree *tree, uint32_t from, uint32_t site)
{
	const struct holder_node *nodes = tree->nodes.items;
	uint32_t depth = nodes[from].depth;

	for (uint32_t at = from; nodes[at].depth; at = nodes[at].holder.parent)
		if (nodes[at].holder.stack == site)
			return from;
	if (depth == TRACE_MAX_HOLDER_STEPS || (depth && tree->nodes.count >= MAX_NODES))
		return from;
	return add_node(tree, (struct holder_node){ .holder = { .parent = from, .stack = site },
	                                            .depth = depth + 1 });
}

static uint32_t find_step(struct holder_tree *tree, uint32_t from, uint32_t site)
{
	uint64_t *step = id_map_slot(&tree->steps, (uint64_t)from << 32 | site);

	if (!*step)
		*step = new_step(tree, from, site);
	tree->nodes.items[from].last_site = site;
	return tree->nodes.items[from].last_step = (uint32_t)*step;
}

uint32_t holder_tree_add_block(struct holder_tree *tree, uint32_t from, uint32_t site,
                               uint64_t size)
{
	const struct holder_node *known = &tree->nodes.items[from];
	uint32_t node = known->last_step && known->last_site == site ? known->last_step
	                                                             : find_step(tree, from, site);

	tree->nodes.items[node].holder.bytes += size;
	tree->nodes.items[node].holder.count++;
	return node;
}

/* A parent is older than its children and holds no less, so it comes before them. */
static int biggest_first(const void *left, const void *right, void *context)
{
	const struct holder_node *nodes = context;
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;
	int order = ORDER(nodes[b].holder.bytes, nodes[a].holder.bytes);

	return order ? order : ORDER(a, b);
}

void holder_tree_finish(struct holder_tree *tree, struct trace_holders *holders)
{
	struct holder_node *nodes = tree->nodes.items;
	size_t count = tree->nodes.count - (tree->nodes.count != 0);
	uint32_t *order = xcalloc(count, sizeof *order);
	uint32_t *stored_as = xcalloc(count + 1, sizeof *stored_as);

	for (uint32_t node = (uint32_t)count; node; node--) {
		struct trace_holder *parent = &nodes[nodes[node].holder.parent].holder;

		parent->bytes += nodes[node].holder.bytes;
		parent->count += nodes[node].holder.count;
		order[node - 1] = node;
	}
	holders->bytes = count ? nodes[0].holder.bytes : 0;
	holders->count = count ? nodes[0].holder.count : 0;
	qsort_r(order, count, sizeof *order, biggest_first, nodes);
	for (size_t i = 0; i < count; i++) {
		struct trace_holder holder = nodes[order[i]].holder;

		if (i >= MAX_STORED_NODES) {
			free((char *)holder.root);
			continue;
		}
		holder.parent = stored_as[holder.parent];
		array_push(&holders->paths, holder);
		stored_as[order[i]] = (uint32_t)holders->paths.count;
	}
	free(stored_as);
	free(order);
	array_free(&tree->nodes);
	id_map_free(&tree->steps);
}

void holders_free(struct trace_holders *holders)
{
	for (size_t i = 0; i < holders->paths.count; i++)
		free((char *)holders->paths.items[i].root);
	array_free(&holders->paths);
}
