/*
 * The __FILE__, __LINE__ and subtype that a caller of the API gives for its block. They are kept as
 * one more frame on top of the block's stack.
 */
#pragma once

#include "guest/core/thread.h"

struct source_line {
	const char *file; /* "" if there is only a subtype */
	uint32_t line;
	uint16_t subtype;
};

/* The stack with that line on top; the same stack without memory. Copies the file's name. */
uint32_t source_lines_push(struct thread *thread, struct source_line source, uint32_t stack);
/* The line on top of a stack, or NULL. It lasts for ever. Call with the slow lock held. */
const struct source_line *source_lines_top_of(uint32_t stack);
