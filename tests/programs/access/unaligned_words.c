/* Loads that lie partly outside a block of 16 bytes, as a parser's do. */
#include "excess.h"

#include <stdint.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): one argument is a type */
#define LOAD(type, good, bad)                                                                      \
	char *volatile block = calloc(16, 1);                                                      \
	volatile type word =                                                                       \
		excess ? *(volatile type *)(block + (bad)) : *(volatile type *)(block + (good));   \
                                                                                                   \
	free(block)
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
STEP(short_before) { LOAD(uint16_t, 1, -1); } /* finds underflow */
STEP(int_before) { LOAD(uint32_t, 1, -1); } /* finds underflow */
STEP(long_before) { LOAD(uint64_t, 4, -4); } /* finds underflow */
STEP(short_past) { LOAD(uint16_t, 13, 15); } /* finds overflow */
STEP(long_past) { LOAD(uint64_t, 7, 9); } /* finds overflow */
/* clang-format on */
