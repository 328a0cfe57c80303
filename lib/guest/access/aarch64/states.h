/*
 * A signal can arrive at any instruction of a copy, also in the middle of a sequence that stands
 * for one original instruction. Each position in a fragment therefore has a state, made of these
 * bits, which says how to get the program's own registers back. With none, they are intact.
 */
#pragma once

#include "guest/access/code_cache.h"

enum {
	STATE_INTACT = 0,
	STATE_SPILLED = 1,         /* a spill has been pushed, with x16 and x17 */
	STATE_X14_X15_SPILLED = 2, /* those too */

	/* The rest exclude each other. */
	STATE_STEP = 15 << 2,
	STATE_TEST = 1 << 2,
	STATE_BODY = 2 << 2, /* the instruction's test is done */
	/* An indirect branch has as good as happened. */
	STATE_TARGET_IN_X16 = 3 << 2,
	STATE_CALLING_X16 = 4 << 2, /* but x30 has yet to be set */
	STATE_TARGET_IN_X30 = 5 << 2,
	STATE_AFTER_SYSTEM_CALL = 6 << 2, /* x16 has its first argument */
	/* On the way to the gate. x30 leads to the position that counts, and the program's is
	 * spilled. */
	STATE_CALLING_GATE = 7 << 2
};

static_assert(STATE_STEP < 1 << POSITION_STATE_BITS, "a position holds one");
