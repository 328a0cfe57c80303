/* The named places from which blocks are reached. */
#pragma once

#include "host/util/memory.h"

#include <stdint.h>

/*
 * A root counts only for the blocks that no root of a lower rank reaches. Stacks are full of stale
 * and passing copies of pointers, and a function mostly borrows from its caller.
 */
enum root_rank {
	ROOT_VARIABLE,
	ROOT_MAPPING,
	ROOT_OUTERMOST_FRAME, /* and one more for each call from there */
	ROOT_LAST = 1 << 30
};

struct root {
	char *name;
	uint32_t whole; /* the earlier root that this is a member of, or 0 */
	uint32_t rank;
};

/* Roots are numbered from 1; entry 0 is empty. */
typedef ARRAY(struct root) root_array;
