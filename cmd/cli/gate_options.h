/* The options that decide a verdict, shared by every command that gives one. */
#pragma once

#include "cli/cli.h"
#include "host/analysis/analyse.h"
#include "host/analysis/gate/gate.h"

/* Starts zeroed, and must not move once loaded. */
struct gate_options {
	struct gate gate;
	struct analysis_options analysis;
	text_array suppression_files, baseline_files;
	struct suppressions suppressions;
	struct baseline baseline;
	uint32_t failing_kinds; /* of all --fail-on so far */
};

/* Also makes the analysis show its progress. */
void add_gate_options(struct cli_options *cli, struct gate_options *options);
/* Reads the suppressions and baselines. False after a message. */
bool gate_options_load(struct gate_options *options);
void gate_options_free(struct gate_options *options);

int verdict_status(enum verdict verdict);
