/* Counts one process's events by stack, in the pass that reads them, and adds up the profile. */
#pragma once

#include "host/analysis/pass.h"

struct profiler *profiler_new(struct trace_pass *pass);
void profiler_free(struct profiler *profiler);
/* For each process in turn. Its counts reach the result's profile at the end. */
void profiler_begin(struct profiler *profiler, uint32_t process);
void profiler_count(struct profiler *profiler, const struct trace_event *events, size_t count);
void profiler_end(struct profiler *profiler, const char *command, const struct block_table *live);
