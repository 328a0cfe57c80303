/* Turns a trace's events into findings and figures. */
#pragma once

#include "host/analysis/gate/suppressions.h"
#include "host/analysis/result.h"
#include "host/trace/reader.h"

/* Zeroed, these are the defaults. */
struct analysis_options {
	ARRAY(const char *) only, skip; /* globs for the programs that are gated */
	const struct suppressions *suppressions;
	struct time_window
		*window; /* or NULL. Is filled in; leaks from outside it make no finding. */
	bool wants_profile;
	bool needs_profile; /* so a JSON report will not do */
	unsigned weights;   /* of the profile's call tree, as a set of bits */
	/* Called for each NOTE_ERROR of each process in turn; `finding` is NULL if suppressed. */
	void (*on_error)(void *context, uint32_t process, const struct heap_error *error,
	                 struct finding *finding);
	/* Called now and then, with counts of events. */
	void (*on_progress)(void *context, uint64_t done, uint64_t total);
	void *context;
};

/* Adds all of the trace to the result, which keeps nothing of the trace's. */
void analyse_trace(struct result *result, struct trace *trace,
                   const struct analysis_options *options);

/* For each process ID, whether it is gated rather than a helper. The caller frees it. */
bool *gated_processes(const struct trace_catalog *catalog, const struct analysis_options *options);
