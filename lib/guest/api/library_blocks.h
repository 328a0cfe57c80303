/*
 * The blocks that the C and C++ libraries hold for themselves: those that their code allocated
 * and that their own data still points to. What strdup gives away fails the second test.
 */
#pragma once

#include "shared/heap/heap.h"

/* Starts zeroed. */
struct library_blocks {
	PAGE_ARRAY(struct range) code, unread;
	PAGE_ARRAY(uint64_t) requests; /* in order */
	bool failed;
};

/* A quick test; false for most of the program's blocks. */
bool library_blocks_may_include(const struct heap_block *block);
/* False without memory. Free it in either case. */
bool library_blocks_find(struct library_blocks *library);
void library_blocks_free(struct library_blocks *library);
/* Gives the block the type BLOCK_CRT if it is one of them. Call with the slow lock held. */
void library_blocks_classify(const struct library_blocks *library, struct heap_block *block);
