/* Prints a trace's events as they are read, one process after another. */
#pragma once

#include "host/trace/reader.h"

#include <stdio.h>

struct dump_format;

extern const struct dump_format dump_as_text, dump_as_jsonl, dump_as_csv;

/* An event must match each that is not 0. */
struct dump_filter {
	uint64_t request;
	uint64_t address; /* anywhere in the block */
	uint64_t thread;
	uint64_t pid;
};

/* Stops early if `out` has an error. */
void dump_trace(FILE *out, struct trace *trace, const struct dump_format *format,
                const struct dump_filter *filter);
