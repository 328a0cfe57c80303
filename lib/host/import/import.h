/* Turns other tools' logs, and heaptrace's own JSON Lines, into a trace. */
#pragma once

#include "host/import/summary.h"
#include "host/trace/writer.h"

struct import_format;

struct import_source {
	int fd;
	const char *name;                   /* for messages */
	const struct import_format *format; /* or NULL, to recognise it */
	bool reads_binaries; /* to name addresses, if a binary is here and older than the log */
};

/* "mtrace" for 0, and so on; NULL past the last format. */
const char *import_format_name(size_t index);
/* NULL if no format has this name. */
const struct import_format *import_format_named(const char *name);

/* Leaves the writer open, with all its streams ended. A failure names the input and the line. */
bool import_run(const struct import_source *source, struct trace_writer *writer,
                struct import_summary *summary, struct failure *failure);
