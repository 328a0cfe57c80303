/*
 * A small allocator to replay on. Each -D switch below makes it wrong in one way. At exit it tells
 * on standard error which calls it served, and from how many threads.
 */
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	HEADER = 16,
	ODD_SIZE =
		777 /* faults wait for a request of this size, so that tests know where they are */
};

static _Alignas(4096) char arena[256 << 20];
static atomic_size_t used;
static atomic_uint callocs, reallocs, aligned_calls, threads;
static char *_Atomic previous;

static size_t *size_of(void *block)
{
	return (size_t *)block - 1;
}

static char *carve(size_t size, size_t alignment)
{
	static _Thread_local __attribute__((tls_model("initial-exec"))) int is_counted;
	size_t room = (size + HEADER + alignment + 15) / 16 * 16;
	size_t start = atomic_fetch_add(&used, room);

	if (start + room > sizeof arena)
		return NULL;
	char *block = arena + (start + HEADER + alignment - 1) / alignment * alignment;

	threads += !is_counted;
	is_counted = 1;
	*size_of(block) = size;
	return block;
}

static char *spoil(char *block, char *earlier)
{
#if defined MISALIGNS
	block += 8;
#elif defined OVERLAPS
	block = earlier + 16;
#elif defined SCRIBBLES
	earlier[5] ^= 1;
#elif defined CRASHES
	abort();
#elif defined HANGS
	pause();
#elif defined RUNS_OUT
	block = NULL;
#endif
	(void)earlier;
	return block;
}

void *malloc(size_t size)
{
	char *block = carve(size, 16);
	char *earlier = atomic_exchange(&previous, block);

	return size == ODD_SIZE ? spoil(block, earlier) : block;
}

void free(void *block)
{
	(void)block;
}

void *calloc(size_t count, size_t size)
{
	char *block = carve(count * size, 16);

	callocs++;
#ifdef FORGETS_ZEROES
	block[count * size - 1] = 1;
#endif
	return block;
}

void *realloc(void *old, size_t size)
{
	char *block = carve(size, 16);
	size_t kept = old && block ? *size_of(old) : 0;

	reallocs++;
#ifdef LOSES_CONTENTS
	kept /= 2;
#endif
	return kept ? memcpy(block, old, kept < size ? kept : size) : block;
}

#ifndef LACKS_ALIGNED
int posix_memalign(void **block, size_t alignment, size_t size)
{
	aligned_calls++;
	*block = carve(size + 16, alignment);
#ifdef IGNORES_ALIGNMENT
	*block = (char *)*block + 16;
#endif
	return 0;
}
#endif

__attribute__((destructor)) static void tell(void)
{
#ifdef HANGS_AT_EXIT
	pause();
#endif
	fprintf(stderr, "served calloc=%u realloc=%u aligned=%u threads=%u\n", callocs, reallocs,
	        aligned_calls, threads);
}
