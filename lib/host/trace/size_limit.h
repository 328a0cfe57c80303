/*
 * Keeps a trace within a size while it is written. Another thread folds it into a second file,
 * which then takes its name, so that the name is that of a readable trace at every moment.
 */
#pragma once

#include "host/trace/writer.h"

enum {
	TRACE_SMALLEST_LIMIT = 64 << 10
};

/* Before all else. If a fold fails, the file grows and stays whole, and closing reports it. */
bool trace_writer_limit_size(struct trace_writer *writer, uint64_t bytes, struct failure *failure);
