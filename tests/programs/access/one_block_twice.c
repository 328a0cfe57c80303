/* Pairs of functions that misuse the same bytes. The first may overwrite the marks there. */
#include "excess.h"

static void first_read(const volatile char *at)
{
	(void)*at; /* finds overflow */
}

static void second_read(const volatile char *at)
{
	(void)*at; /* finds overflow */
}

STEP(two_reads)
{
	char *block = calloc(9, 1);

	first_read(block + 8 + excess);
	second_read(block + 8 + excess);
	free(block);
}

static void first_write(char *at)
{
	*at = 1; /* finds overflow */
}

static void second_write(char *at)
{
	*at = 2; /* finds overflow */
}

static char read_back(const char *at)
{
	return *at; /* finds overflow */
}

STEP(overwritten_guard)
{
	char *block = malloc(9);

	first_write(block + 8 + excess);
	second_write(block + 8 + excess);
	CHECK(read_back(block + 8 + excess) == 2);
	free(block);
}

static void store(long *at)
{
	*at = 7; /* finds write-after-free */
}

static long load(const long *at)
{
	return *at; /* finds read-after-free */
}

STEP(overwritten_freed_bytes)
{
	long *block = malloc(32);

	AROUND_FREE(block, (store(block + 1), load(block + 1)));
}

static void first_copy(char *to)
{
	memcpy(to, "0123456789", 9 + excess); /* finds overflow */
}

static void second_copy(char *to)
{
	memcpy(to, "abcdefghij", 9 + excess); /* finds overflow */
}

STEP(two_copies)
{
	char *block = malloc(9);

	first_copy(block);
	second_copy(block);
	free(block);
}
