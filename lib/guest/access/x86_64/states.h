/*
 * A signal can arrive at any instruction of a copy, also in the middle of a sequence that stands
 * for one original instruction. Each position in a fragment therefore has one of these states,
 * which says how to get the program's own registers back.
 */
#pragma once

#include "guest/access/code_cache.h"

/* Where a sequence keeps the registers that it borrows, from rsp. Signals spare the red zone. */
enum {
	SAVED_RAX = -16,
	SAVED_RCX = -24,
	SAVED_RDX = -32
};

/*
 * BELOW_N says that rsp is N bytes below the program's. The pc is the position's, unless the state
 * is one of TARGET, where an indirect branch has as good as happened.
 */
enum program_state {
	STATE_INTACT,
	STATE_BODY, /* intact, and the instruction's tests are done */
	STATE_TEST,
	STATE_TEST_BELOW_128,
	STATE_TEST_BELOW_128_RCX_SAVED,
	STATE_BELOW_8,
	STATE_ABOVE_8,
	STATE_BELOW_128,
	STATE_BELOW_128_RCX_SAVED,
	STATE_BELOW_128_RAX_RCX_SAVED,
	STATE_BELOW_128_BASE_SAVED,     /* any register; the saving instruction says which */
	STATE_BELOW_128_SAVED_FOR_CALL, /* rax and rcx, where they belong after a push */
	STATE_COUNTED_DOWN,             /* rcx, by a loop instruction */
	STATE_AFTER_SYSTEM_CALL,        /* rcx holds the copy's address */
	STATE_TARGET_IN_RAX_BELOW_8,    /* the program's rax is saved */
	STATE_TARGET_IN_RAX_BELOW_128,  /* its rcx too */
	STATE_TARGET_IN_RAX_BELOW_8_ALL_SAVED,
	STATE_TARGET_IN_RAX_BELOW_128_ALL_SAVED,
	STATE_TARGET_ON_STACK_BELOW_8,
	STATE_TARGET_ON_STACK_BELOW_8_ALL_SAVED,
	STATE_TARGET_ON_STACK_BELOW_8_RCX_SAVED,
	STATE_TARGET_IN_GATE_FRAME_BELOW_8_ALL_SAVED,
	STATE_TARGET_IN_GATE_FRAME_BELOW_128_ALL_SAVED,
	STATE_TARGET_IN_GATE_FRAME, /* which rsp has reached */
	PROGRAM_STATE_COUNT
};

static_assert(PROGRAM_STATE_COUNT <= 1 << POSITION_STATE_BITS, "a position holds one");
