/* The state of one pass over a trace, shared by the files behind analyse_trace. */
#pragma once

#include "host/analysis/options.h"
#include "host/stacks/trace_stacks.h"
#include "host/trace/block_table.h"
#include "host/trace/reader.h"
#include "host/trace/test_index.h"

struct trace_pass {
	struct result *result;
	const struct analysis_options *options;
	struct trace *trace;
	struct trace_stacks stacks;
	uint64_t events_done, event_count;
	struct profiler *profiler;  /* or NULL */
	struct window_pass *window; /* or NULL */
};

struct lost_block {
	uint64_t request;
	bool indirect;
};

struct lost_link {
	uint64_t from, to;
};

struct scan_result {
	bool is_complete, is_final;
	ARRAY(struct lost_block) lost;
	ARRAY(struct lost_link) links;
};

struct process_pass {
	struct trace_pass *trace;
	uint32_t id;
	const struct trace_process *process;
	bool gated, crashed;
	bool expected_death; /* so that only its heap errors are gated */
	struct test_index tests;
	char *command; /* quoted for a shell */
	struct summary summary;
	struct suppressions suppressions; /* the program's own, then the user's */
	struct matcher matcher;
	struct scan_result scan, scan_under_way;
	struct id_map culprits;       /* by kind and stack: the error last caught in the act */
	struct id_map misused_blocks; /* by finding and request: those that it has counted */
};
