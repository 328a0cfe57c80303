/*
 * Which frame names a stack: its site. Every format asks here, so all name a leak alike.
 * Fingerprints begin at the site too, so a change to this rule breaks users' baselines.
 */
#pragma once

#include "host/stacks/stack.h"

/*
 * The innermost frame in the user's own code that is no allocator wrapper such as xmalloc.
 * Without any own code, the first outside the C runtime. NULL for the empty stack.
 */
const struct frame *stack_site(const struct stack *stack);
/* The stack from that frame outwards. */
const struct stack *stack_past_wrappers(const struct stack *stack);
/* The same, but stops at a wrapper too: a bad access or free in one is its own doing. */
const struct stack *stack_own_part(const struct stack *stack);

/* Adds to the wrappers for the whole process, before any stack is read. The text must last. */
void site_add_wrapper(const char *glob);

/* What those pass over. */
bool frame_is_c_runtime(const struct frame *frame);
bool frame_is_wrapper(const struct frame *frame);

/* How many frames are worth showing: not the C library's, which start main and threads. */
size_t stack_useful_depth(const struct stack *stack);
