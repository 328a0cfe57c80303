#include "guest/inspect/graph_log.h"

#include "guest/core/announce.h"
#include "guest/inspect/root_regions.h"
#include "shared/base/system_path.h"

/* What HOLDERS_AUTO takes for worth showing, and for cheap: a few milliseconds. */
enum {
	AUTO_LEAST_BYTES = 256 << 10,
	AUTO_MOST_BLOCKS = 100000
};

/* A process that has given a snapshot is being profiled. */
static uint32_t profiled_process;

static bool begin(void *context, uint64_t block_count, uint64_t bytes)
{
	struct graph_log *graph = context;
	struct graph_message message = {
		.block_count = block_count,
		.snapshot = graph->snapshot,
		.is_unasked = recording.session->holders == HOLDERS_AUTO &&
		              profiled_process != recording.process,
	};

	if (message.is_unasked &&
	    (bytes < AUTO_LEAST_BYTES || block_count > AUTO_MOST_BLOCKS ||
	     !path_is_own(announce_executable(), recording.session->working_folder)))
		return false;
	log_message(graph->log, MESSAGE_GRAPH_BEGIN, &message, sizeof message, NULL);
	return graph->has_begun = true;
}

static void send_words(void *context, const uint64_t *words, size_t count)
{
	const struct graph_log *graph = context;

	log_message(graph->log, MESSAGE_GRAPH_WORDS, words, count * sizeof *words, NULL);
}

struct graph_writer *graph_log_open(struct graph_log *graph, struct log *log,
                                    const struct root_sources *roots, uint32_t snapshot)
{
	graph->has_begun = false;
	if (recording.session->holders < (snapshot ? HOLDERS_SNAPSHOTS : HOLDERS_AUTO))
		return NULL;
	if (snapshot)
		profiled_process = recording.process;
	graph->log = log;
	graph->roots = roots;
	graph->snapshot = snapshot;
	graph_writer_init(&graph->writer, begin, send_words, graph);
	return &graph->writer;
}

void graph_log_finish(struct graph_log *graph)
{
	if (!graph->has_begun)
		return;
	graph_flush(&graph->writer);
	root_regions_log(graph->log, graph->roots);
	log_message(graph->log, MESSAGE_GRAPH_END, NULL, 0, NULL);
}
