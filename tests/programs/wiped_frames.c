/*
 * A copy of a new block's address in the dead frames of a heap call would hide the block's leak, if
 * a later frame lay over it unwritten. So none may be left, on any path that a long run takes.
 * glibc alone leaves some, so one is told by a leak of as many bytes as it lay deep.
 */
#include "situation.h"

#include <pthread.h>
#include <stdint.h>

enum {
	DEAD_WORDS = 512,
	SAVED_WORDS = 4, /* any call may save the caller's registers here */
	SMALL_CALLS = 30000,
	BYTES_OF_EACH_SIZE = 48 << 20 /* more than the quarantine holds */
};

static void *volatile block;
static size_t deepest;

__attribute__((noipa)) static void by_malloc(size_t size)
{
	free(block);
	block = malloc(size);
}

__attribute__((noipa)) static void by_calloc(size_t size)
{
	free(block);
	block = calloc(size, 1);
}

__attribute__((noipa)) static void by_aligned_alloc(size_t size)
{
	free(block);
	block = aligned_alloc(64, size);
}

__attribute__((noipa)) static void by_realloc(size_t size)
{
	free(block);
	block = realloc(malloc(size / 2), size);
}

/* In bytes below the caller's frame, or 0. */
__attribute__((noipa)) static size_t depth_of_copy(size_t size)
{
	volatile uintptr_t dead[DEAD_WORDS];

	for (size_t i = 0; i < DEAD_WORDS - SAVED_WORDS; i++)
		if (dead[i] - (uintptr_t)block < size)
			return (DEAD_WORDS - i) * sizeof *dead;
	return 0;
}

static void *allocate_in_each_way(void *unused)
{
	void (*const ways[])(size_t) = { by_malloc, by_calloc, by_aligned_alloc, by_realloc };
	const size_t sizes[] = { 24, 500, 1000, 5000, 100000, 5 << 20 };

	for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
		for (const size_t *size = sizes; size < sizes + sizeof sizes / sizeof *sizes;
		     size++) {
			for (size_t i = 0; i < SMALL_CALLS && i * *size < BYTES_OF_EACH_SIZE; i++) {
				ways[way](*size);
				size_t depth = depth_of_copy(*size);

				deepest = depth > deepest ? depth : deepest;
			}
		}
	}
	return NULL;
}

int main(void)
{
	pthread_t thread;

	allocate_in_each_way(NULL);
	pthread_create(&thread, NULL, allocate_in_each_way, NULL);
	pthread_join(thread, NULL);
	if (deepest)
		drop_block(deepest);
	scrub();
	return 0;
}
