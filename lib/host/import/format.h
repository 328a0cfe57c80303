/* What a format's parser is given, and what it provides. */
#pragma once

#include "host/import/catalog.h"
#include "host/import/fields.h"
#include "host/import/process.h"

struct importer {
	struct import_catalog catalog;
	struct import_process process; /* for formats that hold one */
	struct import_summary *summary;
	struct failure problem; /* with the current line */
};

/* Lines come trimmed, and neither empty nor starting with '#'. `state` starts zeroed. */
struct import_format {
	const char *name;
	size_t state_size;
	bool (*recognises)(char *first_line);
	bool (*parse)(struct importer *importer, void *state, char *line);
	/* Whether a last line without its newline surely lacks nothing else. NULL: never. */
	bool (*is_whole)(struct importer *importer, void *state, char *line);
	/* Called at the end, also after a failure. May be NULL. */
	void (*finish)(struct importer *importer, void *state);
};

extern const struct import_format mtrace_format, heaptrack_format, android_format, rep_format,
	jsonl_format;

/* Marks the log incomplete. The first sentence counts. */
PRINTF_LIKE(2) void importer_cut(struct importer *importer, const char *format, ...);

/* Each returns false, for `return importer_expected(...)`. */
bool importer_expected(struct importer *importer, const char *what);
/* Or true, if a block can have that size. */
bool importer_check_size(struct importer *importer, uint64_t size);
