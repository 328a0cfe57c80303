/* Call stacks that need no open trace. An inlined function is a frame like any other. */
#pragma once

#include "host/util/id_map.h"

/* Texts are NULL and numbers 0 where unknown. All texts but `path` are valid UTF-8. */
struct frame {
	const char *function;
	const char *symbol; /* mangled, where that differs from `function` */
	const char *file;   /* as the compiler was given it */
	const char *path;   /* absolute, where known */
	const char *module;
	uint64_t address; /* in the module; kept only where there is no line */
	uint64_t source_size;
	uint32_t source_crc32;
	uint32_t line;
	uint32_t line_hash;        /* of the line's text, which stays as the line moves */
	bool is_in_working_folder; /* set only where that makes a system path the user's */

	/* These do not tell frames apart: a profile has one row for a line, however it was
	 * compiled. */
	uint32_t
		statement_hash; /* of the line's first call seen; it stays as code is reformatted */
	bool is_inlined, is_clone; /* in some stack */
	const char *debug_problem; /* as in struct trace_module */

	/* Set by the pool. */
	bool is_own;       /* neither in a system module nor from a system header */
	uint32_t index;    /* 0, 1, 2 in the pool, for tables beside it */
	uint64_t identity; /* the same wherever the checkout lies */
};

/* Innermost frame first. NULL is the empty stack. */
struct stack {
	const struct frame *frame;
	const struct stack *caller;
	uint64_t identity;
};

/* Stores each text, frame and stack once, until it is freed. Starts zeroed. */
struct stack_pool {
	struct objalloc *memory;
	struct id_map texts, frames, stacks;
};

/* NULL gives NULL. */
const char *pool_text(struct stack_pool *pool, const char *text);
const struct frame *pool_frame(struct stack_pool *pool, const struct frame *frame);
/* `caller` is this pool's, and `frame` lives at least as long. */
const struct stack *pool_stack(struct stack_pool *pool, const struct frame *frame,
                               const struct stack *caller);
/* From any pool. */
const struct stack *pool_copy_stack(struct stack_pool *pool, const struct stack *stack);
void pool_free(struct stack_pool *pool);

/* "push" for "void List<int>::push(int) [clone .cold]": what all builds agree on. Not ended. */
const char *frame_short_name(const struct frame *frame, size_t *length);
