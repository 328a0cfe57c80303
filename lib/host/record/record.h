/* Runs a program under the runtime, and writes the trace of it and all that it starts. */
#pragma once

#include "host/util/failure.h"
#include "shared/base/options.h"
#include "shared/base/vocabulary.h"

enum {
	RECORD_FAILED = 125, /* as env(1) */
	RECORD_CANNOT_RUN = 126,
	RECORD_NOT_FOUND = 127
};

struct record_options {
	const char *output;
	enum heap_mode mode;
	struct heap_options heap;
	double wait_seconds; /* for processes that outlive the first; INFINITY waits for all */
	bool libc_lines;     /* read the C library's debug information too */
	/* Shows one line at once: a heap error, or who is being waited for. May be NULL. */
	void (*tell)(const char *line);
};

#define RECORD_OPTIONS_DEFAULT                                                                     \
	{                                                                                          \
		.output = "trace.bin", .mode = MODE_DEBUG, .heap = HEAP_OPTIONS_DEFAULT,           \
		.wait_seconds = 3                                                                  \
	}

/*
 * Once per process: it forwards signals to the program. `*status` is the program's, 128+N for
 * signal N. On failure it is one of the three above.
 */
bool record_run(const struct record_options *options, char *const command[], int *status,
                struct failure *failure);
