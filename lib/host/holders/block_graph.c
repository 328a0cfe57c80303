#include "host/holders/block_graph.h"

#include "host/holders/big_array.h"
#include "shared/base/compiler.h"

#define BY_KEY ((uint32_t)1 << 30)
#define NO_BLOCK UINT32_MAX

enum {
	LOOKAHEAD = 16
};

/* From keys to blocks. A slot has the upper half of its key's hash, and then 1 + an index. */
struct key_table {
	uint64_t *slots;
	uint64_t size;
};

void block_graph_begin(struct block_graph *graph, uint64_t block_count)
{
	graph->is_void = block_count > GRAPH_MAX_ITEMS;
	if (graph->is_void)
		return;
	big_array_reserve(&graph->blocks, block_count);
	big_array_reserve(&graph->pointers, 2 * block_count);
	big_array_reserve(&graph->keys, block_count);
	graph->first_sources = big_array(block_count, sizeof *graph->first_sources);
	array_push(&graph->root_words, 0);
	graph->source = IN_ROOT;
}

static uint32_t by_key(struct block_graph *graph, uint64_t key)
{
	array_push(&graph->keys, key);
	return BY_KEY | (uint32_t)(graph->keys.count - 1);
}

/* Most second pointers lead back to the block's parent, or into itself, and need no search. */
static void add_pointer(struct block_graph *graph, uint64_t key)
{
	const struct graph_block *blocks = graph->blocks.items;
	uint32_t source = graph->source;
	uint32_t parent = source < BY_KEY ? graph->first_sources[source] : NO_BLOCK;

	if (source < BY_KEY && blocks[source].key == key)
		return;
	uint32_t target =
		parent < BY_KEY && blocks[parent].key == key ? parent : by_key(graph, key);

	array_push(&graph->pointers, (struct edge){ source, target });
}

static void add_block(struct block_graph *graph, uint64_t word, uint64_t next)
{
	graph->first_sources[graph->blocks.count] = graph->source;
	graph->blocks.items[graph->blocks.count++] =
		(struct graph_block){ GRAPH_VALUE(word),
		                      word >> GRAPH_VALUE_BITS & GRAPH_MAX_SIZE >> 32,
		                      (uint32_t)next, (uint32_t)(next >> 32) };
}

void block_graph_add(struct block_graph *graph, const uint64_t *words, size_t count)
{
	graph->is_void |= graph->blocks.count + graph->pointers.count > GRAPH_MAX_ITEMS;
	for (size_t i = 0; i < count && !graph->is_void; i++) {
		uint64_t value = GRAPH_VALUE(words[i]);
		enum graph_tag tag = words[i] >> GRAPH_TAG_SHIFT;

		if (tag == GRAPH_TO_NEW && i + 1 < count &&
		    graph->blocks.count < graph->blocks.capacity) {
			add_block(graph, words[i], words[i + 1]);
			i++;
		} else if (tag == GRAPH_FROM_NUMBER && value < graph->blocks.count) {
			graph->source = (uint32_t)value;
		} else if (tag == GRAPH_TO_KNOWN) {
			add_pointer(graph, value);
		} else if (tag == GRAPH_FROM_ROOT) {
			graph->source = IN_ROOT | (uint32_t)graph->root_words.count;
			array_push(&graph->root_words, value);
		} else if (tag == GRAPH_FROM_KEY) {
			graph->source = by_key(graph, value);
		} else {
			graph->is_void = true;
		}
	}
}

static uint64_t hash_key(uint64_t key)
{
	key *= 0x9E3779B97F4A7C15U;
	return (key ^ key >> 32) * 0xBF58476D1CE4E5B9U;
}

static uint64_t *first_slot(const struct key_table *table, uint64_t hash)
{
	return &table->slots[(uint32_t)(hash >> 8) * table->size >> 32];
}

/* The slot that has the key, as an index of `keys`; or the empty one where it belongs. */
static uint64_t *slot_of(const struct key_table *table, const uint64_t *keys, uint64_t key)
{
	uint64_t hash = hash_key(key);
	uint64_t *slot = first_slot(table, hash);

	while (*slot && ((*slot ^ hash) >> 32 || keys[(uint32_t)*slot - 1] != key))
		slot = slot + 1 < table->slots + table->size ? slot + 1 : table->slots;
	return slot;
}

/*
 * The block of each of the keys. The table is of those, not of the blocks: in a tree they are few,
 * and then it stays in the processor's cache.
 */
static uint32_t *find_keys(const struct block_graph *graph)
{
	const uint64_t *keys = graph->keys.items;
	size_t count = graph->keys.count;
	struct key_table table = { .size = 2 * count + 1024 };
	uint32_t *first_equal = big_array(count, sizeof *first_equal);
	uint32_t *numbers = big_array(count, sizeof *numbers);

	table.slots = big_array(table.size, sizeof *table.slots);
	for (size_t i = 0; i < count; i++) {
		if (i + LOOKAHEAD < count)
			__builtin_prefetch(first_slot(&table, hash_key(keys[i + LOOKAHEAD])));
		uint64_t *slot = slot_of(&table, keys, keys[i]);

		if (!*slot)
			*slot = hash_key(keys[i]) >> 32 << 32 | (i + 1);
		first_equal[i] = (uint32_t)*slot - 1;
		numbers[i] = NO_BLOCK;
	}
	for (size_t i = 0; count && i < graph->blocks.count; i++) {
		const struct graph_block *block = &graph->blocks.items[i];

		if (i + LOOKAHEAD < graph->blocks.count)
			__builtin_prefetch(first_slot(&table, hash_key(block[LOOKAHEAD].key)));
		uint64_t slot = *slot_of(&table, keys, block->key);

		if (slot)
			numbers[(uint32_t)slot - 1] = (uint32_t)i;
	}
	for (size_t i = 0; i < count; i++)
		numbers[i] = numbers[first_equal[i]];
	free(table.slots);
	free(first_equal);
	return numbers;
}

static bool resolve(uint32_t *source, const uint32_t *numbers)
{
	if (!(*source & IN_ROOT) && *source & BY_KEY)
		*source = numbers[*source - BY_KEY];
	return *source != NO_BLOCK;
}

bool block_graph_finish(struct block_graph *graph)
{
	if (graph->is_void)
		return false;
	uint32_t *numbers = find_keys(graph);
	bool is_sound = true;

	for (size_t i = 0; i < graph->pointers.count; i++) {
		is_sound &= resolve(&graph->pointers.items[i].from, numbers);
		is_sound &= resolve(&graph->pointers.items[i].to, numbers);
	}
	for (size_t i = 0; i < graph->blocks.count; i++) {
		uint32_t *source = &graph->first_sources[i];

		is_sound &= resolve(source, numbers) && (*source & IN_ROOT || *source < i);
	}
	free(numbers);
	array_free(&graph->keys);
	return is_sound;
}

void block_graph_free(struct block_graph *graph)
{
	array_free(&graph->blocks);
	array_free(&graph->pointers);
	array_free(&graph->root_words);
	array_free(&graph->keys);
	free(graph->first_sources);
}
