/*
 * What each path keeps alive, from the scan to the stored paths, on random graphs. The answer is
 * found by brute force: take a root or a block away, and see what can no longer be reached.
 * This file stands in for the modules that find roots and name them.
 */
#include "support/random.h"
#include "support/shell.h"

#include "guest/scan/block_list.h"
#include "guest/scan/kernel_roots.h"
#include "guest/scan/scan.h"
#include "host/holders/holder_tree.h"
#include "host/holders/retention.h"
#include "host/util/hash.h"
#include "host/util/text.h"
#include "shared/system/slow_lock.h"

enum {
	GRAPHS = 3000,
	MAX_BLOCKS = 30,
	MAX_WORDS = 4,
	SLOT_WORDS = MAX_WORDS + 2,
	WORDS_PER_ROOT = 2,
	/* The nodes of a graph: none, then the roots, then the blocks. */
	FIRST_BLOCK = 8,
	MAX_NODES = FIRST_BLOCK + MAX_BLOCKS,
	LONG_LIST = 200000
};

static struct root root_table[FIRST_BLOCK] = {
	{ 0 },
	{ "a", 0, ROOT_VARIABLE },
	{ "b", 0, ROOT_VARIABLE },
	{ "b.head", 2, ROOT_VARIABLE },
	{ "b.tail", 2, ROOT_VARIABLE },
	{ "inner frame", 0, ROOT_OUTERMOST_FRAME + 1 },
	{ "outer frame", 0, ROOT_OUTERMOST_FRAME },
	{ "another thread's frame", 0, ROOT_OUTERMOST_FRAME },
};
static const root_array roots = { root_table, FIRST_BLOCK, FIRST_BLOCK };

static struct {
	size_t node_count;
	uintptr_t root_words[FIRST_BLOCK][WORDS_PER_ROOT];
	uintptr_t slots[MAX_NODES][SLOT_WORDS];
	size_t sizes[MAX_NODES];
	uint32_t sites[MAX_NODES];
	bool points[MAX_NODES][MAX_NODES];
	uint32_t ranks[MAX_NODES]; /* the lowest of the roots that reach it */
} heap;

void roots_visit(const struct root_sources *sources, const struct block_set *blocks,
                 void (*visit)(struct range range, void *context), void *context)
{
	(void)sources;
	(void)blocks;
	visit((struct range){ (uintptr_t)heap.root_words, (uintptr_t)(&heap.root_words + 1) },
	      context);
}

bool kernel_roots_visit(void (*visit)(struct range range, void *context), void *context)
{
	(void)visit;
	(void)context;
	return true;
}

static void fill_words(uint64_t *seed, size_t node, uintptr_t *words, size_t count,
                       uint64_t percent)
{
	for (size_t i = 0; i < count; i++) {
		size_t target = FIRST_BLOCK + random_below(seed, heap.node_count - FIRST_BLOCK);

		if (random_below(seed, 100) >= percent)
			continue;
		/* Mostly the next block, which makes deep trees. */
		if (node >= FIRST_BLOCK && node + 1 < heap.node_count && random_below(seed, 2))
			target = node + 1;
		words[i] = (uintptr_t)heap.slots[target] + random_below(seed, heap.sizes[target]);
		heap.points[node][target] = true;
	}
}

static void make_heap(uint64_t seed)
{
	uint64_t site_count = 1 + random_below(&seed, 2 * (uint64_t)MAX_BLOCKS);
	uint64_t percent_in_roots = 5 + random_below(&seed, 50);
	uint64_t percent_in_blocks = 20 + random_below(&seed, 80);

	memset(&heap, 0, sizeof heap);
	heap.node_count = FIRST_BLOCK + 1 + random_below(&seed, MAX_BLOCKS);
	for (size_t node = FIRST_BLOCK; node < heap.node_count; node++) {
		heap.sizes[node] = 1 + random_below(&seed, MAX_WORDS * sizeof(uintptr_t));
		heap.sites[node] = (uint32_t)random_below(&seed, site_count);
	}
	for (size_t node = 1; node < FIRST_BLOCK; node++) {
		heap.points[root_table[node].whole][node] = true;
		fill_words(&seed, node, heap.root_words[node], WORDS_PER_ROOT, percent_in_roots);
	}
	for (size_t node = FIRST_BLOCK; node < heap.node_count; node++)
		fill_words(&seed, node, heap.slots[node], heap.sizes[node] / sizeof(uintptr_t),
		           percent_in_blocks);
}

static bool begin_graph(void *graph, uint64_t block_count, uint64_t bytes)
{
	(void)bytes;
	block_graph_begin(graph, block_count);
	return true;
}

static void add_words(void *graph, const uint64_t *words, size_t count)
{
	block_graph_add(graph, words, count);
}

static void ignore_lost(const struct scan_block *block, bool indirect)
{
	(void)block;
	(void)indirect;
}

static void scan_heap(struct block_graph *graph)
{
	static struct graph_writer writer;
	struct block_list list = { 0 };
	struct leak_scan scan = { .blocks = &list.set, .graph = &writer, .lost = ignore_lost };

	for (size_t node = FIRST_BLOCK; node < heap.node_count; node++)
		assert_true(page_array_push(
			&list.blocks, (struct listed_block){ .start = (uintptr_t)heap.slots[node],
		                                             .size = heap.sizes[node],
		                                             .request = node }));
	assert_true(block_list_seal(&list));
	graph_writer_init(&writer, begin_graph, add_words, graph);
	slow_lock();
	enum scan_outcome outcome = scan_run(&scan);

	slow_unlock();
	assert_int_equal(outcome, SCAN_DONE);
	graph_flush(&writer);
	block_list_free(&list);
}

static struct trace_holders holders_of_heap(void)
{
	struct block_graph graph = { 0 };
	struct trace_holders holders = { 0 };

	scan_heap(&graph);
	assert_true(block_graph_finish(&graph));
	for (size_t i = 1; i < graph.root_words.count; i++)
		graph.root_words.items[i] =
			(graph.root_words.items[i] - (uintptr_t)heap.root_words) /
			sizeof *heap.root_words;
	for (struct graph_block *block = graph.blocks.items;
	     block < graph.blocks.items + graph.blocks.count; block++)
		block->stack = heap.sites[(graph_key_address(block->key) - (uintptr_t)heap.slots) /
		                          sizeof *heap.slots];
	retention_find(&graph, &roots, &holders);
	block_graph_free(&graph);
	return holders;
}

static void lower_rank(size_t node, uint32_t rank)
{
	if (heap.ranks[node] <= rank)
		return;
	heap.ranks[node] = rank;
	for (size_t next = 1; next < heap.node_count; next++)
		if (heap.points[node][next])
			lower_rank(next, rank);
}

/* As a set of bits. A pointer counts only between nodes of one rank. */
static uint64_t reach_from(size_t node, uint64_t seen)
{
	seen |= (uint64_t)1 << node;
	for (size_t next = 1; next < heap.node_count; next++)
		if (heap.points[node][next] && !(seen >> next & 1) &&
		    (!node || heap.ranks[node] == heap.ranks[next]))
			seen = reach_from(next, seen);
	return seen;
}

static uint64_t weight_of(uint64_t bytes, uint64_t count)
{
	return count << 32 | bytes;
}

/* Adds the block to each path that it lies under. Dominators that keep more come first. */
static void count_block(struct id_map *weights, size_t block, const uint64_t *kept_by)
{
	uint64_t path = hash_number(0, 0);
	uint64_t sites_seen = 0;
	uint64_t weight = weight_of(heap.sizes[block], 1);

	for (size_t root = 1; root < FIRST_BLOCK; root++)
		if (kept_by[root] >> block & 1)
			path = hash_number(0, root);
	*id_map_slot(weights, path) += weight;
	for (int kept_count = MAX_BLOCKS; kept_count; kept_count--) {
		for (size_t node = FIRST_BLOCK; node < heap.node_count; node++) {
			if (__builtin_popcountll(kept_by[node]) != kept_count ||
			    !(kept_by[node] >> block & 1) || sites_seen >> heap.sites[node] & 1)
				continue;
			sites_seen |= (uint64_t)1 << heap.sites[node];
			path = hash_number(path, heap.sites[node]);
			*id_map_slot(weights, path) += weight;
		}
	}
}

/* By the hash of a path. */
static struct id_map weights_by_brute_force(void)
{
	struct id_map weights = { 0 };
	uint64_t kept_by[MAX_NODES];

	memset(heap.ranks, 0xFF, sizeof heap.ranks);
	for (size_t root = 1; root < FIRST_BLOCK; root++)
		lower_rank(root, root_table[root].rank);
	uint64_t reached = reach_from(0, 0);

	for (size_t node = 1; node < heap.node_count; node++) {
		uint64_t itself = (uint64_t)1 << node;

		kept_by[node] = reached & ~(reach_from(0, itself) & ~itself);
	}
	for (size_t block = FIRST_BLOCK; block < heap.node_count; block++)
		if (reached >> block & 1)
			count_block(&weights, block, kept_by);
	return weights;
}

static size_t root_called(const char *name, size_t length)
{
	for (size_t root = 1; root < FIRST_BLOCK; root++)
		if (strlen(root_table[root].name) == length &&
		    starts_with(name, root_table[root].name))
			return root;
	fail_msg("no such root: %s", name);
	return 0;
}

/* The root that the name says keeps its blocks alone, or 0. */
static size_t sole_keeper(const char *name)
{
	const char *mark = strstr(name, TRACE_SHARED_MARK);
	size_t first = root_called(name, mark ? (size_t)(mark - name) : strlen(name));

	if (!mark)
		return first;
	const char *sharer = mark + strlen(TRACE_SHARED_MARK);
	const char *others = strstr(sharer, " and others");

	if (strcmp(sharer, "other members") == 0)
		return root_table[first].whole;
	size_t second = root_called(sharer, others ? (size_t)(others - sharer) : strlen(sharer));

	assert_int_not_equal(first, second);
	assert_int_equal(root_table[first].rank, root_table[second].rank);
	return 0;
}

static struct id_map weights_of(const struct trace_holders *holders)
{
	struct id_map weights = { 0 };
	uint64_t *hashes = xcalloc(holders->paths.count + 1, sizeof *hashes);

	for (size_t i = 0; i < holders->paths.count; i++) {
		const struct trace_holder *path = &holders->paths.items[i];

		assert_in_range(path->parent, 0, i);
		hashes[i + 1] = path->root ? hash_number(0, sole_keeper(path->root))
		                           : hash_number(hashes[path->parent], path->stack);
		*id_map_slot(&weights, hashes[i + 1]) += weight_of(path->bytes, path->count);
	}
	free(hashes);
	return weights;
}

static void paths_keep_what_brute_force_says(void **state)
{
	size_t path_count = 0;

	(void)state;
	for (uint64_t seed = 1; seed <= GRAPHS; seed++) {
		make_heap(seed);
		struct trace_holders holders = holders_of_heap();
		struct id_map found = weights_of(&holders);
		struct id_map expected = weights_by_brute_force();

		for (size_t i = 0; i < expected.capacity; i++) {
			struct id_map_entry entry = expected.entries[i];

			if (entry.key && *id_map_slot(&found, entry.key) != entry.value)
				fail_msg("a path's bytes or count are wrong with seed %d",
				         (int)seed);
		}
		assert_int_equal(found.count, expected.count);
		path_count += found.count;
		id_map_free(&found);
		id_map_free(&expected);
		holders_free(&holders);
	}
	assert_true(path_count > 5 * (size_t)GRAPHS);
}

static void add_word(struct block_graph *graph, enum graph_tag tag, uint64_t value)
{
	block_graph_add(graph, (uint64_t[]){ graph_word(tag, value) }, 1);
}

static void add_new_block(struct block_graph *graph, uint64_t site)
{
	uint64_t key = graph_key(16 * (graph->blocks.count + 1), false);

	block_graph_add(graph, (uint64_t[]){ graph_word(GRAPH_TO_NEW, key), site << 32 | 10 }, 2);
}

/* It would overflow the stack of a recursive search, and take hours if time grew as its square. */
static void a_long_list_whose_items_are_shared_is_quick(void **state)
{
	struct block_graph graph = { 0 };
	struct trace_holders holders = { 0 };

	(void)state;
	block_graph_begin(&graph, 2 * (uint64_t)LONG_LIST);
	add_word(&graph, GRAPH_FROM_ROOT, 1);
	for (uint64_t i = 0; i < LONG_LIST; i++) {
		add_new_block(&graph, 1);
		add_word(&graph, GRAPH_FROM_NUMBER, 2 * i);
		add_new_block(&graph, 2);
	}
	add_word(&graph, GRAPH_FROM_ROOT, 2);
	for (size_t i = 1; i < graph.blocks.count; i += 2)
		add_word(&graph, GRAPH_TO_KNOWN, graph.blocks.items[i].key);
	assert_true(block_graph_finish(&graph));
	retention_find(&graph, &roots, &holders);
	assert_int_equal(holders.paths.count, 4);
	assert_string_equal(holders.paths.items[0].root, "a");
	assert_string_equal(holders.paths.items[2].root, "b, shared with a");
	for (size_t i = 0; i < holders.paths.count; i++)
		assert_int_equal(holders.paths.items[i].bytes, 10 * LONG_LIST);
	holders_free(&holders);
	block_graph_free(&graph);
}

/* A program's stray write may reach its log. */
static void words_that_make_no_sense_void_the_graph(void **state)
{
	const uint64_t bad_words[] = { graph_word(GRAPH_FROM_NUMBER, 1),
		                       graph_word(GRAPH_TO_KNOWN, 6), graph_word(GRAPH_TO_NEW, 8),
		                       UINT64_MAX };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(bad_words); i++) {
		struct block_graph graph = { 0 };

		block_graph_begin(&graph, 1);
		add_new_block(&graph, 1);
		block_graph_add(&graph, &bad_words[i], 1);
		assert_false(block_graph_finish(&graph));
		block_graph_free(&graph);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_keep_what_brute_force_says),
		cmocka_unit_test(a_long_list_whose_items_are_shared_is_quick),
		cmocka_unit_test(words_that_make_no_sense_void_the_graph),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
