/* Runs a program under the runtime, or attaches to one, and writes the trace. */
#pragma once

#include "host/record/options.h"
#include "host/util/failure.h"

struct record_outcome {
	int status;   /* the program's, or 128 plus its signal; RECORD_FAILED and so on if it never
	                 ran */
	bool has_run; /* so there is a trace, if perhaps a cut one */
	bool was_interrupted; /* Ctrl-C reached us and the program, which died of it */
};

/*
 * Once per process: it forwards signals to the program. False if the program could not run, or the
 * trace is not whole. With `attach_pid` among the options, `command` is not read.
 */
bool record_run(const struct record_options *options, char *const command[],
                struct record_outcome *outcome, struct failure *failure);
