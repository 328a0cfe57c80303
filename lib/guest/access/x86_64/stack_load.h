/*
 * Copies use the room below the stack pointer, as any C function may. A JIT with stacks of its own
 * need not leave any: Erlang's keeps a heap there. So the first time that a generated instruction
 * sets rsp, the gate looks at where to.
 */
#pragma once

#include "guest/access/x86_64/gate_frame.h"

struct stack_load {
	const struct gate_frame *frame;
	uint8_t *site; /* of the jump to the gate, which is bypassed if the stack stays the same */
	bool switches_stack;
};

/* Takes a struct stack_load. Needs the translator's lock. */
void stack_load_check(void *stack_load);
