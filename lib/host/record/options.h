/* How to record, and the exit statuses of a recording that fails. */
#pragma once

#include "host/util/memory.h"
#include "shared/base/options.h"
#include "shared/base/vocabulary.h"
#include "shared/session/graph.h"

enum {
	RECORD_FAILED = 125, /* as env(1) */
	RECORD_CANNOT_RUN = 126,
	RECORD_NOT_FOUND = 127
};

struct record_options {
	const char *output;
	const char *label; /* or NULL */
	struct heap_options heap;
	enum heap_mode mode;
	enum holder_scans holders;
	int attach_pid;           /* a running process to record in place of a command, or 0 */
	double duration_seconds;  /* of that recording; may be INFINITY */
	double wait_seconds;      /* for processes that outlive the first; INFINITY waits for all */
	uint64_t max_trace_bytes; /* or 0 */
	text_array only;          /* globs for the programs that will be gated, if that is known */
	bool libc_lines;          /* read the C library's debug information too */
	bool keeps_secrets;
	bool ignores_seccomp;
	/* Shows one line at once: a heap error, or who is being waited for. May be NULL. */
	void (*print_line)(const char *line);
};

#define RECORD_OPTIONS_DEFAULT                                                                     \
	{                                                                                          \
		.output = "trace.bin", .mode = MODE_DEBUG, .heap = HEAP_OPTIONS_DEFAULT,           \
		.holders = HOLDERS_SNAPSHOTS, .wait_seconds = 3                                    \
	}
