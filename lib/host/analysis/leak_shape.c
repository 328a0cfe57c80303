/* Follows the pointers from each directly lost block, to say what fixing it would free. */
#include "host/analysis/leak_graph.h"

struct walk {
	const struct shaped_block *blocks;
	const struct leak_edge *edges;
	struct edge_index index;
	bool *is_held;
	ARRAY(size_t) queue;
};

static void note_link(struct leak_shape *shape, const struct shaped_block *from,
                      const struct shaped_block *to)
{
	if (shape->link_count < MAX_SHAPE_LINKS)
		shape->links[shape->link_count++] =
			(struct block_link){ from->request, to->request };
}

/* Breadth first, so that the links that are kept are those nearest the root. */
static struct leak_shape walk_from(struct walk *walk, size_t root)
{
	struct leak_shape shape = { .root = walk->blocks[root].request };

	walk->queue.count = 0;
	array_push(&walk->queue, root);
	for (size_t i = 0; i < walk->queue.count; i++) {
		size_t holder = walk->queue.items[i];

		for (size_t at = walk->index.first[holder]; at; at = walk->index.next[at - 1]) {
			size_t held = walk->edges[at - 1].to;
			const struct shaped_block *block = &walk->blocks[held];

			if (held == root && !shape.rings) {
				shape.rings = 1;
				note_link(&shape, &walk->blocks[holder], block);
			}
			if (!block->shape || !block->indirect || walk->is_held[held])
				continue;
			walk->is_held[held] = true;
			array_push(&walk->queue, held);
			shape.held_count++;
			shape.held_bytes += block->size;
			note_link(&shape, &walk->blocks[holder], block);
		}
	}
	return shape;
}

void find_shapes(const struct shaped_block *blocks, size_t block_count,
                 const struct leak_edge *edges, size_t edge_count)
{
	struct walk walk = { blocks,
		             edges,
		             edge_index_of(block_count, edges, edge_count),
		             xcalloc(block_count, sizeof(bool)),
		             { 0 } };

	for (size_t i = 0; i < block_count; i++) {
		if (!blocks[i].shape || blocks[i].indirect || !walk.index.first[i])
			continue;
		struct leak_shape shape = walk_from(&walk, i);

		leak_shape_add(blocks[i].shape, &shape);
	}
	edge_index_free(&walk.index);
	free(walk.is_held);
	array_free(&walk.queue);
}
