/* Runs one instruction, whose operand ends where a block ends, or one byte further on. */
#pragma once

#include "../excess.h"

enum {
	BLOCK_BYTES = 1 << 14
};

/* `end` is how far from the address in %0 the operand ends. x9 is 3, and w10 is -3. */
#define AT_EDGE(end, instruction)                                                                  \
	char *block = calloc(BLOCK_BYTES - excess, 1);                                             \
	char *base = block + BLOCK_BYTES - (end);                                                  \
                                                                                                   \
	__asm__ volatile("mov x9, #3; mov w10, #-3;" instruction                                   \
	                 : "+r"(base)                                                              \
	                 :                                                                         \
	                 : "x9", "x10", "x12", "x13", "x14", "x15", "x16", "x17", "x30", "v0",     \
	                   "v1", "v2", "v3", "memory", "cc");                                      \
	free(block)
