/*
 * A copy of a new block's address in the dead frames of a heap call would hide the block's leak, if
 * a later frame lay over it unwritten. So none may be left, on any path that a long run takes.
 * glibc alone leaves some, so a copy is told by a leak of as many bytes as it lay deep.
 */
#include "scrub.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <thread>

enum {
	DEAD_WORDS = 512,
	SAVED_WORDS = 4, /* any call may save the caller's registers here */
	SMALL_INTS = 1 << 16,
	MOST_CALLS = 30000,
	BYTES_OF_EACH_SIZE = 48 << 20 /* more than the quarantine holds */
};

static void *volatile block;
static size_t deepest;

/* A small int that was stored over a pointer's lower half gives an address near a multiple of 4
 * GiB. */
__attribute__((noipa)) static bool may_match_half_words(size_t size)
{
	uint32_t low_half = (uint32_t)(uintptr_t)block;

	return low_half < SMALL_INTS || low_half + size + SMALL_INTS > UINT32_MAX;
}

/* In bytes below the caller's frame, or 0. */
__attribute__((noipa)) static size_t depth_of_copy(size_t size)
{
	volatile uintptr_t dead[DEAD_WORDS];

	if (may_match_half_words(size))
		return 0;
	for (size_t i = 0; i < DEAD_WORDS - SAVED_WORDS; i++)
		if (dead[i] - (uintptr_t)block < size)
			return (DEAD_WORDS - i) * sizeof *dead;
	return 0;
}

__attribute__((noipa)) static void try_calls(void *(*allocate)(size_t), void (*release)(void *))
{
	for (size_t size : { 24, 500, 1000, 5000, 100000, 5 << 20 }) {
		for (size_t i = 0; i < MOST_CALLS && i * size < BYTES_OF_EACH_SIZE; i++) {
			block = allocate(size);
			deepest = std::max(deepest, depth_of_copy(size));
			release(block);
		}
	}
}

static void try_each_call()
{
	/* The loader's dead frames point to mappings that are gone, where a block may come to lie.
	 */
	scrub();
	try_calls(malloc, free);
	try_calls(operator new, operator delete);
	try_calls([](size_t size) { return calloc(size, 1); }, free);
	try_calls([](size_t size) { return aligned_alloc(64, size); }, free);
	try_calls([](size_t size) { return realloc(malloc(size / 2), size); }, free);
}

int main()
{
	try_each_call();
	std::thread(try_each_call).join();
	block = deepest ? malloc(deepest) : nullptr;
	block = nullptr;
	scrub();
}
