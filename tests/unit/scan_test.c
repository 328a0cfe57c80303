/*
 * The leak scan on random graphs of blocks, against an answer found by brute force.
 * This file stands in for the modules that find roots, so the roots are only those it chooses.
 */
#include "support/random.h"
#include "support/shell.h"

#include "guest/scan/block_list.h"
#include "guest/scan/kernel_roots.h"
#include "guest/scan/roots.h"
#include "guest/scan/scan.h"
#include "shared/system/slow_lock.h"

#include <string.h>
#include <sys/mman.h>

enum {
	GRAPHS = 5000,
	MAX_BLOCKS = 24,
	SLOT_WORDS = 6, /* a block begins its slot, and leaves at least two words of it over */
	MAX_BLOCK_BYTES = (SLOT_WORDS - 2) * sizeof(uintptr_t),
	ROOT_WORDS = 3
};

enum verdict {
	NOT_REPORTED,
	DIRECT,
	INDIRECT
};

/* Block i has the request i + 1, or none. */
static struct graph {
	size_t count;
	uint64_t inherited_requests;
	struct listed_block blocks[MAX_BLOCKS];
	uintptr_t slots[MAX_BLOCKS][SLOT_WORDS];
	uintptr_t roots[ROOT_WORDS], epoll_root;
} graph;

static struct answer {
	enum verdict verdicts[MAX_BLOCKS];
	bool links[MAX_BLOCKS][MAX_BLOCKS];
} answer;

struct truth {
	bool points[MAX_BLOCKS][MAX_BLOCKS];
	bool leads[MAX_BLOCKS][MAX_BLOCKS]; /* by one pointer or more */
	bool is_lost[MAX_BLOCKS];
};

static struct range root_range;

static struct range range_of(const void *start, size_t size)
{
	return (struct range){ (uintptr_t)start, (uintptr_t)start + size };
}

void roots_visit(const struct root_sources *sources, const struct block_set *blocks,
                 void (*visit)(struct range range, void *context), void *context)
{
	(void)sources;
	(void)blocks;
	visit(root_range, context);
}

bool kernel_roots_visit(void (*visit)(struct range range, void *context), void *context)
{
	visit(range_of(&graph.epoll_root, sizeof graph.epoll_root), context);
	return true;
}

static void note_lost(const struct scan_block *block, bool indirect)
{
	uint64_t request = block->request;

	assert_in_range(request, 1, graph.count);
	assert_int_equal(answer.verdicts[request - 1], NOT_REPORTED);
	answer.verdicts[request - 1] = indirect ? INDIRECT : DIRECT;
}

static void note_link(uint64_t from, uint64_t to)
{
	assert_in_range(from, 1, graph.count);
	assert_in_range(to, 1, graph.count);
	answer.links[from - 1][to - 1] = true;
}

/* Scans twice: the second finds the same only if the first has cleared its marks. */
static void scan_graph(void)
{
	struct block_list list = { 0 };
	struct leak_scan scan = { .blocks = &list.set,
		                  .inherited_requests = graph.inherited_requests,
		                  .lost = note_lost,
		                  .link = note_link };
	enum verdict first[MAX_BLOCKS];

	for (size_t i = graph.count; i--;)
		assert_true(page_array_push(&list.blocks, graph.blocks[i]));
	assert_true(block_list_seal(&list));
	for (int round = 0; round < 2; round++) {
		memcpy(first, answer.verdicts, sizeof first);
		memset(&answer, 0, sizeof answer);
		slow_lock();
		bool scanned = scan_run(&scan) == SCAN_DONE;

		slow_unlock();
		assert_true(scanned);
	}
	assert_memory_equal(first, answer.verdicts, sizeof first);
	block_list_free(&list);
}

/* Mostly a block's start; else any byte from just before the block to just past its end. */
static uintptr_t random_word(uint64_t *seed, uint64_t percent_of_pointers)
{
	const struct listed_block *block = &graph.blocks[random_below(seed, graph.count)];

	if (random_below(seed, 100) >= percent_of_pointers)
		return random_below(seed, 2);
	if (random_below(seed, 2))
		return block->start;
	return block->start - 1 + random_below(seed, block->size + 3);
}

static void make_random_graph(uint64_t seed)
{
	uint64_t density = 5 + random_below(&seed, 90);

	graph.count = 1 + random_below(&seed, MAX_BLOCKS);
	for (size_t i = 0; i < graph.count; i++) {
		struct listed_block *block = &graph.blocks[i];

		block->start = (uintptr_t)graph.slots[i];
		block->size = random_below(&seed, MAX_BLOCK_BYTES + 1);
		block->request = random_below(&seed, 10) ? i + 1 : 0;
		block->is_root = !random_below(&seed, 40);
	}
	/* Words past a block's end hold pointers too, which must not count. */
	for (size_t i = 0; i < graph.count; i++)
		for (size_t word = 0; word < SLOT_WORDS; word++)
			graph.slots[i][word] = random_word(&seed, density);
	for (size_t word = 0; word < ROOT_WORDS; word++)
		graph.roots[word] = random_word(&seed, 30);
	graph.epoll_root = random_word(&seed, 20);
	root_range = range_of(graph.roots, sizeof graph.roots);
}

static bool any_points_to(const uintptr_t *words, size_t count, size_t target)
{
	uintptr_t start = graph.blocks[target].start;
	uintptr_t end = start + graph.blocks[target].size;
	bool is_empty_new_array = end - start == sizeof(size_t) && !graph.slots[target][0];

	for (size_t i = 0; i < count; i++)
		if (words[i] == start || (words[i] > start && words[i] < end) ||
		    (is_empty_new_array && words[i] == end))
			return true;
	return false;
}

static bool is_rooted(size_t block)
{
	return graph.blocks[block].is_root || any_points_to(graph.roots, ROOT_WORDS, block) ||
	       any_points_to(&graph.epoll_root, 1, block);
}

static void work_out(struct truth *truth)
{
	for (size_t from = 0; from < graph.count; from++)
		for (size_t to = 0; to < graph.count; to++)
			truth->points[from][to] = any_points_to(
				graph.slots[from], graph.blocks[from].size / sizeof(uintptr_t), to);
	memcpy(truth->leads, truth->points, sizeof truth->leads);
	for (size_t via = 0; via < graph.count; via++)
		for (size_t from = 0; from < graph.count; from++)
			for (size_t to = 0; to < graph.count; to++)
				truth->leads[from][to] |=
					truth->leads[from][via] && truth->leads[via][to];
	for (size_t to = 0; to < graph.count; to++) {
		truth->is_lost[to] = graph.blocks[to].request;
		for (size_t from = 0; from < graph.count; from++)
			if (is_rooted(from) && (from == to || truth->leads[from][to]))
				truth->is_lost[to] = false;
	}
}

/*
 * A lost block, or a ring of them, that no other lost block leads to has exactly one direct leak.
 * Any other block is indirect, but a ring that is entered elsewhere may keep its direct one.
 */
static bool has_right_verdict(const struct truth *truth, size_t block)
{
	bool is_held = false;
	bool is_in_ring = false;
	int direct = answer.verdicts[block] == DIRECT;

	if (!truth->is_lost[block] || answer.verdicts[block] == NOT_REPORTED)
		return !truth->is_lost[block] && answer.verdicts[block] == NOT_REPORTED;
	for (size_t other = 0; other < graph.count; other++) {
		if (other == block || !truth->leads[other][block])
			continue;
		if (truth->leads[block][other]) {
			is_in_ring = true;
			direct += answer.verdicts[other] == DIRECT;
		} else {
			is_held |= truth->is_lost[other];
		}
	}
	return is_held ? direct <= is_in_ring : direct == 1;
}

static void random_graphs_get_the_brute_force_answer(void **state)
{
	size_t seen[INDIRECT + 1] = { 0 };

	(void)state;
	for (unsigned seed = 0; seed < GRAPHS; seed++) {
		struct truth truth = { 0 };

		make_random_graph(seed);
		work_out(&truth);
		scan_graph();
		for (size_t from = 0; from < graph.count; from++) {
			if (!has_right_verdict(&truth, from))
				fail_msg("seed %u: wrong verdict on block %zu", seed, from);
			seen[answer.verdicts[from]]++;
			for (size_t to = 0; to < graph.count; to++)
				if (answer.links[from][to] !=
				    (from != to && truth.points[from][to] && truth.is_lost[from] &&
				     truth.is_lost[to]))
					fail_msg("seed %u: wrong link from %zu to %zu", seed, from,
					         to);
		}
	}
	for (size_t verdict = 0; verdict < COUNT_OF(seen); verdict++)
		assert_true(seen[verdict] > GRAPHS);
}

static void a_root_is_read_past_a_page_that_faults(void **state)
{
	size_t size = 3 * PAGE_BYTES;
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	(void)state;
	assert_ptr_not_equal(pages, MAP_FAILED);
	graph = (struct graph){ .count = 3 };
	for (size_t i = 0; i < graph.count; i++) {
		graph.blocks[i] = (struct listed_block){ .start = (uintptr_t)graph.slots[i],
			                                 .size = 16,
			                                 .request = i + 1 };
		*(uintptr_t *)(pages + i * PAGE_BYTES) = graph.blocks[i].start;
	}
	assert_int_equal(mprotect(pages + PAGE_BYTES, PAGE_BYTES, PROT_NONE), 0);
	root_range = range_of(pages, size);
	scan_graph();
	assert_int_equal(answer.verdicts[0], NOT_REPORTED);
	assert_int_equal(answer.verdicts[1], DIRECT);
	assert_int_equal(answer.verdicts[2], NOT_REPORTED);
	munmap(pages, size);
}

static void a_child_of_fork_loses_the_same_blocks_of_its_own(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < GRAPHS; seed++) {
		make_random_graph(seed);
		scan_graph();
		struct answer whole = answer;
		size_t first_own = seed % (graph.count + 1);

		graph.inherited_requests = first_own;
		scan_graph();
		graph.inherited_requests = 0;
		for (size_t i = first_own; i < graph.count; i++) {
			assert_int_equal(answer.verdicts[i], whole.verdicts[i]);
			assert_memory_equal(answer.links[i], whole.links[i], sizeof whole.links[i]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_graphs_get_the_brute_force_answer),
		cmocka_unit_test(a_child_of_fork_loses_the_same_blocks_of_its_own),
		cmocka_unit_test(a_root_is_read_past_a_page_that_faults),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
