/* A run of the C++ library's or a test framework's frames is shown as the one that was called. */
#pragma once

#include "host/stacks/stack.h"

/* Whether it is the C++ library's or a test framework's, wherever that was compiled. */
bool frame_is_scaffolding(const struct frame *frame);
/* The stack without the inner frames of each such run, in `pool`. Its site stays. */
const struct stack *stack_folded(struct stack_pool *pool, const struct stack *stack);
