/* Memory outside the heap. Sizes are multiples of the biggest page. */
#include "situation.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#define MIB ((size_t)1 << 20)

enum {
	THREADS = 4,
	ROUNDS = 500,
	BLOCKS = 100000,
	BLOCK_BYTES = 400
};

static char *map(void *at, size_t size, int flags, int fd)
{
	char *memory = mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | flags, fd, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static void dirties(void)
{
	memset(map(NULL, 200 * MIB, MAP_ANONYMOUS, -1), 1, 200 * MIB);
}

static void dirties_and_unmaps(void)
{
	char *memory = map(NULL, 64 * MIB, MAP_ANONYMOUS, -1);

	memset(memory, 1, 64 * MIB);
	munmap(memory, 64 * MIB);
}

static char *grow(char *memory, size_t size, size_t new_size)
{
	return mremap(memory, size, new_size, MREMAP_MAYMOVE);
}

/* 8 MiB, less a hole and a file; its last 4 MiB grow to 10. Failed calls change nothing. */
static void cuts_and_moves(void)
{
	int file = open("/proc/self/exe", O_RDONLY);
	char *memory = map(NULL, 8 * MIB, MAP_ANONYMOUS, -1);

	CHECK(munmap(memory + MIB, MIB) == 0);
	map(memory + 2 * MIB, MIB, MAP_FIXED, file);
	CHECK(munmap(memory + 1, MIB) != 0);
	CHECK(mremap(memory + 3 * MIB, MIB, 2 * MIB, 0) == MAP_FAILED);
	CHECK(grow(memory + 4 * MIB, 4 * MIB, 10 * MIB) != MAP_FAILED);
	CHECK(munmap(grow(map(NULL, MIB, 0, file), MIB, 32 * MIB), 32 * MIB) == 0);
	free(malloc(64 * MIB));
}

static void *churn(void *argument)
{
	for (int i = 0; i < ROUNDS; i++)
		munmap(grow(map(NULL, MIB, MAP_ANONYMOUS, -1), MIB, 2 * MIB), 2 * MIB);
	map(NULL, MIB, MAP_ANONYMOUS, -1);
	return argument;
}

static void races(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, churn, NULL) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* Every tenth block stays, so the allocator can give nothing back. */
static void fragments(void)
{
	static void *blocks[BLOCKS];

	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
	for (int i = 0; i < BLOCKS; i++)
		if (i % 10 != 9)
			free(blocks[i]);
	dirties();
}

SITUATIONS(SITUATION(dirties), SITUATION(dirties_and_unmaps), SITUATION(cuts_and_moves),
           SITUATION(races), SITUATION(fragments))
