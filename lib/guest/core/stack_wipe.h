/*
 * A copy of a new block's address in the frames that have just ended would hide the block's leak,
 * if a frame of the program's came to lie over it unwritten. So a block is returned through a
 * function that wipes them.
 */
#pragma once

#include "shared/heap/small_fill.h"

/* Defines such a function for a common path, whose frames are few. */
#define DEFINE_STACK_WIPER(name, bytes)                                                            \
	static NOINLINE void *name(void *block)                                                    \
	{                                                                                          \
		volatile vector frames[(bytes) / sizeof(vector)];                                  \
                                                                                                   \
		_Pragma("GCC unroll 48") for (size_t i = 0; i < COUNT_OF(frames); i++) frames[i] = \
			splat(0);                                                                  \
		return block;                                                                      \
	}

/* For any path. */
void *after_wiping_stack(void *block);
