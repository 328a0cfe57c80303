/* The files that users name, each recognised by its contents. */
#pragma once

#include "host/analysis/analyse.h"
#include "host/analysis/gate/baseline.h"

/* Whether this is a regular file that begins as a trace does. */
bool is_trace_file(const char *path);

/* Adds a trace or a JSON report to the result. */
bool load_result(struct result *result, const char *path, const struct analysis_options *options,
                 struct failure *failure);
/* Adds a baseline, a JSON report or a trace. */
bool load_baseline(struct baseline *baseline, const char *path,
                   const struct analysis_options *options, struct failure *failure);
bool load_suppressions(struct suppressions *suppressions, const char *path,
                       struct failure *failure);
