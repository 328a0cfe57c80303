/* Turns a trace's events into findings and figures. */
#pragma once

#include "host/analysis/options.h"
#include "host/trace/reader.h"

/* Adds all of the trace to the result, which keeps nothing of the trace's. */
void analyse_trace(struct result *result, struct trace *trace,
                   const struct analysis_options *options);
