/* Patterns that cost little on glibc's heap. Each checks that they cost little here too. */
#include "situation.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/resource.h>

#define MIB ((size_t)1 << 20)

enum {
	BLOCKS = 4000,
	THREADS = 400
};

static char *blocks[BLOCKS];

static struct rusage usage(void)
{
	struct rusage so_far;

	CHECK(getrusage(RUSAGE_SELF, &so_far) == 0);
	return so_far;
}

/* The limit is in pages of 4 KiB, and grows with the real ones. */
static bool peak_is_below(size_t mebibytes)
{
	return (size_t)usage().ru_maxrss < mebibytes * (size_t)getpagesize() / 4;
}

static void shrinks_by_pages(void)
{
	int moves = 0;

	for (size_t size = 20 * MIB; size >= MIB; size -= 4096) {
		char *old = blocks[0];

		blocks[0] = realloc(old, size);
		moves += blocks[0] != old;
		CHECK(!old || blocks[0][size - 1] == 'x');
		blocks[0][size - 4097] = 'x';
	}
	CHECK(moves < 40);
}

static void grows_untouched(void)
{
	/* Its pages cannot be moved to a block with another alignment. */
	char *block = aligned_alloc(4096, 200 * MIB);

	block[100 * MIB] = 'x';
	for (size_t size = 201 * MIB; size < 600 * MIB; size += MIB)
		block = realloc(block, size);
	CHECK(block[100 * MIB] == 'x' && peak_is_below(50));
	free(block);
}

static char *barely_touched(char *block)
{
	CHECK(block[0] == (char)0xCC && block[4095] == (char)0xCC);
	block[0] = 'x';
	return block;
}

static void barely_touches(void)
{
	size_t size = strtoul(arguments[2], NULL, 10);

	for (int i = 0; i < 3 * BLOCKS; i++) {
		char **block = &blocks[i * 7 % BLOCKS];

		free(*block);
		*block = barely_touched(malloc(size));
	}
	for (int i = 0; i < BLOCKS; i += 16) {
		blocks[i] = realloc(blocks[i], size + 5000);
		CHECK(blocks[i][0] == 'x');
	}
	CHECK(peak_is_below(240));
}

static void takes_big_buffers(void)
{
	for (size_t size = 2 * MIB; size <= 8 * MIB; size *= 4) {
		for (size_t total = 0; total < 300 * MIB; total += size)
			free(barely_touched(malloc(size)));
		char *block = malloc(size);

		CHECK(block[size / 2] == 0);
		/* Once one is used, they are filled again. */
		free(memset(block, 'x', size));
		block = malloc(size);
		CHECK(block[size / 2] == (char)0xCC);
		free(block);
	}
}

/* Spends what the heap will fill of big blocks. */
static void hold_many(size_t size)
{
	for (int i = 0; i < 1000; i++)
		blocks[i] = malloc(size);
}

static void reuses_touched_pages(void)
{
	long faults = 0;

	hold_many(100000);
	for (int i = 0; i < 2000; i++) {
		if (i == 1000)
			faults = usage().ru_minflt;
		char *block = calloc(100000, 1);

		CHECK(!block[0] && memcmp(block, block + 1, 99999) == 0);
		free(memset(block, 'x', 100000));
	}
	CHECK(usage().ru_minflt - faults < 2000);
}

static void misuses_untouched(void)
{
	hold_many(100000);
	char *block = malloc(100000); /* SITE */

	block[100000] = 'x';
	free(block);
	block[50000] = 'x';
}

__attribute__((noinline)) static void hold_at(char *place)
{
	void *block = malloc(8);

	memcpy(place, &block, sizeof block);
}

static void scans_without_touching(void)
{
	pid_t child = fork();
	struct rusage of_child;

	if (child) {
		await_success(child);
		CHECK(getrusage(RUSAGE_CHILDREN, &of_child) == 0 && of_child.ru_minflt < 5000);
		return;
	}
	char *block = blocks[0] = malloc(1000 * MIB);
	char *page = block + 500 * MIB - (size_t)block % 65536;

	/* Their only pointers: in the middle, across two pages, and at the very end. */
	hold_at(page - MIB);
	hold_at(page - 3);
	hold_at(block + 1000 * MIB - sizeof(void *));
	leak(); /* SITE */
}

static pthread_barrier_t all_threads;

static void *trade_blocks(void *number)
{
	static char *_Atomic traded[64];

	for (int i = 0; i < 1000; i++) {
		size_t size = 20 + (size_t)(i * 37 % 900);

		free(atomic_exchange(&traded[i % 64], memset(malloc(size), 'x', size)));
	}
	if (number == (void *)(THREADS - 1))
		leak(); /* SITE */
	pthread_barrier_wait(&all_threads);
	return NULL;
}

static void has_many_threads(void)
{
	static pthread_t threads[THREADS];

	pthread_barrier_init(&all_threads, NULL, THREADS);
	for (size_t i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, trade_blocks, (void *)i) == 0);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	CHECK(peak_is_below(260));
}

SITUATIONS(SITUATION(shrinks_by_pages), SITUATION(grows_untouched), SITUATION(barely_touches),
           SITUATION(takes_big_buffers), SITUATION(reuses_touched_pages),
           SITUATION(misuses_untouched), SITUATION(scans_without_touching),
           SITUATION(has_many_threads))
