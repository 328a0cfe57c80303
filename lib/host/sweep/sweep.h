/* Runs a program once for each of its allocation stacks, and makes that allocation fail. */
#pragma once

#include "host/analysis/analyse.h"
#include "host/record/record.h"

struct sweep_options {
	struct record_options record; /* `output` is not used */
	struct analysis_options analysis;
	/* record's options as typed, each after a space, for the command that repeats a run. */
	const char *record_words;
	unsigned jobs;
	/* Of one run. 0 derives it from the clean run, which then has no limit. */
	double timeout_seconds;
	void (*on_progress)(uint64_t done, uint64_t total);
};

/* Counts of allocation stacks, but for the last. */
struct sweep_tally {
	uint64_t stacks, handled, faulty;
	uint64_t clean_findings; /* of the run without a failure; they are not in the result */
};

/*
 * Fills an empty result with the clean run's processes and the other runs' findings. SIGINT,
 * SIGTERM and SIGHUP end the sweep early, with a gap. False if the program cannot be recorded.
 */
bool sweep_run(const struct sweep_options *options, char *const command[], struct result *result,
               struct sweep_tally *tally, struct failure *failure);
