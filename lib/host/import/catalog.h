/* Adds modules, sources and frames to the trace, each once however often the log names it. */
#pragma once

#include "host/symbols/symbols.h"
#include "host/trace/writer.h"
#include "host/util/id_map.h"
#include "host/util/text_map.h"

#include <time.h>

struct import_module {
	char *path;
	struct symbol_file *symbols;
	bool was_opened;
};

struct import_catalog {
	struct trace_writer *writer;
	time_t log_date; /* 0 if no binary is to be read */
	/* The trace's ID for each key. Parsers may add keys that are part of a line of the log. */
	struct text_map ids;
	ARRAY(struct import_module) modules; /* by ID - 1 */
};

void import_catalog_init(struct import_catalog *catalog, struct trace_writer *writer,
                         time_t log_date);
void import_catalog_free(struct import_catalog *catalog);

uint32_t import_module(struct import_catalog *catalog, const char *path, const char *build_id);
uint32_t import_source(struct import_catalog *catalog, const struct trace_source *source);
/* For a frame that is only a place in the source. */
uint32_t import_bare_frame(struct import_catalog *catalog, uint32_t module,
                           const struct trace_location *location);
/*
 * For a return address, which is named from the module's file if that may be read. `symbol` is the
 * log's own name for it, or NULL, and wins where the two disagree.
 */
uint32_t import_return_address(struct import_catalog *catalog, uint32_t module, uint64_t address,
                               const char *symbol);
