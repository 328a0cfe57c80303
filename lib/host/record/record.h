/* Runs a program under the runtime, and writes the trace of it and all that it starts. */
#pragma once

#include "host/record/options.h"
#include "host/util/failure.h"

/*
 * Once per process: it forwards signals to the program. `*status` is the program's, 128+N for
 * signal N. On failure it is RECORD_FAILED, RECORD_CANNOT_RUN or RECORD_NOT_FOUND.
 */
bool record_run(const struct record_options *options, char *const command[], int *status,
                struct failure *failure);
