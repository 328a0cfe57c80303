/*
 * The blocks that the C and C++ libraries hold for themselves: those that their code allocated
 * and that their own data still points to. What strdup gives away fails the second test.
 */
#pragma once

#include "shared/heap/heap.h"

/* Starts zeroed. */
struct held {
	PAGE_ARRAY(struct range) code, unread;
	PAGE_ARRAY(uint64_t) requests; /* in order */
	bool failed;
};

/* A quick test; false for most of the program's blocks. */
bool held_may_include(const struct heap_block *block);
/* False without memory. Free it in either case. */
bool held_find(struct held *held);
void held_free(struct held *held);
/* Gives the block the type BLOCK_CRT if it is one of them. Call with the slow lock held. */
void held_classify(const struct held *held, struct heap_block *block);
