/* The blocks that a scan has reached and the pointers between them, decoded from its words. */
#pragma once

#include "host/holders/dominators.h"
#include "shared/session/graph.h"

/* A pointer's source is a block's number, or has this bit and indexes `root_words`. */
#define IN_ROOT ((uint32_t)1 << 31)

enum {
	/* Of blocks and pointers together. At this many, the work takes about 16 GB. */
	GRAPH_MAX_ITEMS = 250000000
};

struct graph_block {
	uint64_t key : GRAPH_VALUE_BITS;
	uint64_t size_high : 64 - GRAPH_VALUE_BITS;
	uint32_t size_low, stack;
};

struct block_graph {
	ARRAY(struct graph_block) blocks;
	/* By block: the source of the first pointer to it, a root or an earlier block. */
	uint32_t *first_sources;
	edge_array pointers;        /* all the others */
	ARRAY(uint64_t) root_words; /* their addresses */
	bool is_void;               /* it is too big, or its words make no sense */

	/* Until the graph is finished, a block's number may stand for an entry of `keys`. */
	ARRAY(uint64_t) keys;
	uint32_t source;
};

/* On a zeroed graph. */
void block_graph_begin(struct block_graph *graph, uint64_t block_count);
/* A block's two words come in one call. */
void block_graph_add(struct block_graph *graph, const uint64_t *words, size_t count);
/* Turns the keys into numbers. False if the graph is void. */
bool block_graph_finish(struct block_graph *graph);
void block_graph_free(struct block_graph *graph);

static inline uint64_t graph_block_size(const struct graph_block *block)
{
	return (uint64_t)block->size_high << 32 | block->size_low;
}

static inline void graph_block_set_size(struct graph_block *block, uint64_t size)
{
	block->size_high = size >> 32;
	block->size_low = (uint32_t)size;
}
