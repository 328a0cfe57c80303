/* Sends the recorder the pointers that a scan finds, where it is to work out who holds the memory.
 */
#pragma once

#include "guest/core/log.h"
#include "guest/scan/scan.h"

struct graph_log {
	struct graph_writer writer;
	struct log *log;
	const struct root_sources *roots;
	uint32_t snapshot;
	bool has_begun;
};

/* The writer for the scan, or NULL if this one is to have none. `roots` must outlast the scan. */
struct graph_writer *graph_log_open(struct graph_log *graph, struct log *log,
                                    const struct root_sources *roots, uint32_t snapshot);
/* After a scan that was done; the graph of any other is void. */
void graph_log_finish(struct graph_log *graph);
