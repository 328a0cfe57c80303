/* What an analysis is asked for. */
#pragma once

#include "host/analysis/gate/suppressions.h"
#include "host/analysis/result.h"
#include "host/analysis/window.h"

/* Zeroed, these are the defaults. */
struct analysis_options {
	text_array only, skip; /* globs for the programs that are gated */
	const struct suppressions *suppressions;
	/* Or NULL. The analysis fills it in, and makes no finding of leaks from outside it. */
	struct time_window *window;
	bool keeps_secrets; /* of traces and reports that were written without masking */
	bool gates_deaths;  /* also those that death tests expect */
	bool wants_profile;
	bool needs_profile; /* so a JSON report will not do */
	bool wants_stacks;  /* in the profile, each with its figures */
	unsigned weights;   /* of the profile's call tree, as a set of bits */
	/* Called for each NOTE_ERROR of each process in turn; `finding` is NULL if suppressed. */
	void (*on_error)(void *context, uint32_t process, const struct heap_error *error,
	                 struct finding *finding);
	/* Called now and then, with counts of events. */
	void (*on_progress)(void *context, uint64_t done, uint64_t total);
	void *context;
};
