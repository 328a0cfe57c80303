/* What stays the same about a call stack from one build of a program to the next. */
#pragma once

#include "host/stacks/stack.h"
#include "host/util/memory.h"

enum {
	MAX_PATH_CALLS = 6,
	/* Of two paths that agree, one has at least this many of the first calls of the other. */
	MIN_AGREEING_CALLS = MAX_PATH_CALLS / 2
};

/* One call: the function that made it, and the text of its line. */
struct path_call {
	const char *name; /* not ended */
	size_t name_length;
	uint64_t name_hash;
	uint32_t line_hash; /* 0 if the source was not at hand */
};

/* The innermost calls in the user's own code, without allocator wrappers or recursion. */
struct call_path {
	struct path_call calls[MAX_PATH_CALLS];
	size_t count;
};

/* Any number of calls, innermost first. */
typedef ARRAY(struct path_call) call_list;

struct path_call path_call_make(const char *name, size_t name_length, uint32_t line_hash);
struct path_call path_call_of_frame(const struct frame *frame);
/* Without its line, so that all of a function's instructions agree. NULL gives all zeroes. */
struct path_call culprit_call(const struct frame *frame);
/* Lives as long as the stack. */
void call_path_of(const struct stack *stack, struct call_path *path);
uint64_t call_path_fingerprint(const struct call_path *path, const char *kind);

/* Equal but for frames that tail calls removed from one, or for lines unknown in one. */
bool call_paths_agree(const struct call_path *a, const struct call_path *b);
/* The same functions and the same innermost line: only callers' lines were edited. */
bool call_paths_differ_in_callers(const struct call_path *a, const struct call_path *b);

/*
 * All the calls in the user's own code, each with the hash of its statement for that of its line.
 * Empty if no source was at hand. The caller frees the array.
 */
call_list statements_of(const struct stack *stack);
uint64_t call_list_hash(const call_list *calls);
/* Equal but for frames that tail calls removed from one. */
bool statements_agree(const call_list *a, const call_list *b);
/* The same for their functions alone. */
bool functions_agree(const call_list *a, const call_list *b);
