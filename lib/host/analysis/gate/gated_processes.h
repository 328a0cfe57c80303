/* Tells the user's own processes from helpers: the shell, make, the compiler. */
#pragma once

#include "host/analysis/options.h"
#include "host/trace/model.h"

/* For each process ID, whether it is gated rather than a helper. The caller frees it. */
bool *gated_processes(const struct trace_catalog *catalog, const struct analysis_options *options);
