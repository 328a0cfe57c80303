/* What one run of a sweep showed. */
#pragma once

#include "host/analysis/analyse.h"
#include "host/sweep/runner.h"

/* The first allocation of a stack. */
struct target {
	uint64_t key; /* for --fail-stack */
	uint64_t request;
	const struct stack *stack;
};

struct observation {
	struct result result;
	ARRAY(struct target) targets; /* of a clean run's gated processes */
	ARRAY(const struct finding *)
	aborts;              /* crashes by a signal that programs raise themselves */
	bool has_one_thread; /* and one process, so that its requests' numbers repeat */
	char *output;
	size_t output_size;

	struct target failed;   /* its request is 0 if no allocation was made to fail */
	bool exited_with_error; /* that process exited, and not with 0 */
	bool cleaned_up;        /* it went on to free blocks that main had from earlier calls */
};

/* Free it even on failure. */
bool observe(struct observation *seen, const struct run *run, bool is_clean,
             struct analysis_options options, struct failure *failure);
void observation_free(struct observation *seen);

/* Whether both stacks pass through the same line of main, or neither through any. */
bool share_call_from_main(const struct stack *one, const struct stack *other);
