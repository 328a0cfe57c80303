/* Encodes the pointers that a scan follows, as shared/session/graph.h describes. */
#pragma once

#include "guest/scan/block_set.h"
#include "shared/base/compiler.h"
#include "shared/session/graph.h"

#include <string.h>
#include <sys/param.h>

enum {
	GRAPH_BUFFER_WORDS = 2048,
	GRAPH_WORDS_PER_POINTER = 3,
	GRAPH_RECENT_BITS = 9
};

/* Called once the blocks have been counted. If it gives false, no graph is written. */
typedef bool graph_starter(void *context, uint64_t block_count, uint64_t bytes);
typedef void graph_sender(void *context, const uint64_t *words, size_t count);

struct graph_writer {
	graph_starter *begin;
	graph_sender *send;
	void *context;

	uint32_t block_count;   /* so far */
	uint64_t source;        /* the word for the block that is being read; 0 for a root */
	bool source_is_written; /* most blocks hold no pointer, and need no word */
	/* An arena's blocks point into a few others again and again, and once is enough. */
	struct graph_pointer {
		uint64_t source, key;
	} recent[1 << GRAPH_RECENT_BITS];
	size_t word_count;
	uint64_t words[GRAPH_BUFFER_WORDS];
};

/* Leaves the rest untouched, as most scans never use it. */
static inline void graph_writer_init(struct graph_writer *graph, graph_starter *begin,
                                     graph_sender *send, void *context)
{
	graph->begin = begin;
	graph->send = send;
	graph->context = context;
}

/* False if no graph is wanted. */
static inline bool graph_begin(struct graph_writer *graph, uint64_t block_count, uint64_t bytes)
{
	if (!graph->begin(graph->context, block_count, bytes))
		return false;
	graph->block_count = 0;
	graph->source = 0;
	graph->word_count = 0;
	memset(graph->recent, 0, sizeof graph->recent);
	return true;
}

static inline void graph_flush(struct graph_writer *graph)
{
	graph->send(graph->context, graph->words, graph->word_count);
	graph->word_count = 0;
}

/* Says that the next pointers lie in roots. */
static inline void graph_read_root(struct graph_writer *graph)
{
	graph->source = 0;
}

/* Or in a block, given by a word of GRAPH_FROM_NUMBER or GRAPH_FROM_KEY. */
static inline void graph_read_block(struct graph_writer *graph, uint64_t source)
{
	graph->source = source;
	graph->source_is_written = false;
}

static ALWAYS_INLINE void graph_write_pointer(struct graph_writer *graph, uintptr_t location,
                                              const struct scan_block *target, bool is_new)
{
	uint64_t key = graph_key(target->start, target->is_piece);
	struct graph_pointer *recent =
		&graph->recent[key * 0x9E3779B97F4A7C15U >> (64 - GRAPH_RECENT_BITS)];
	uint64_t *word = graph->words + graph->word_count;

	if (!graph->source)
		*word++ = graph_word(GRAPH_FROM_ROOT, location);
	else if (recent->key == key && recent->source == graph->source)
		return;
	else if (!graph->source_is_written)
		*word++ = graph->source;
	graph->source_is_written = true;
	*recent = (struct graph_pointer){ graph->source, key };
	if (is_new) {
		uint64_t size = MIN(target->size, GRAPH_MAX_SIZE);

		*word++ = graph_word(GRAPH_TO_NEW, key | size >> 32 << GRAPH_VALUE_BITS);
		*word++ = (uint64_t)target->stack << 32 | (uint32_t)size;
		graph->block_count++;
	} else {
		*word++ = graph_word(GRAPH_TO_KNOWN, key);
	}
	graph->word_count = (size_t)(word - graph->words);
	if (unlikely(graph->word_count > GRAPH_BUFFER_WORDS - GRAPH_WORDS_PER_POINTER))
		graph_flush(graph);
}
