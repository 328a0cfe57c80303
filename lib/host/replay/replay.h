/* Makes a trace's calls again, against the debug heap or any malloc, and measures them. */
#pragma once

#include "host/replay/live_blocks.h"
#include "host/replay/protocol.h"
#include "host/trace/reader.h"
#include "host/util/id_map.h"

#define REPLAY_DEBUG_HEAP "debug"
#define REPLAY_SYSTEM "system"

struct replay_options {
	const char *worker; /* the path of heaptrace-replay */
	/* Each is one of the two names above, or a shared library's name or path. */
	text_array allocators;
	uint64_t repeat;        /* at least 1 */
	uint64_t until;         /* the last request to replay, or 0 */
	uint64_t pid;           /* the only process to replay, or 0 */
	double timeout_seconds; /* an allocator that stands still for longer hangs */
	bool is_serial, verifies, measures_latency;
	void (*on_progress)(uint64_t done, uint64_t total); /* or NULL */
};

enum latency_rank {
	LATENCY_P50,
	LATENCY_P99,
	LATENCY_P999,
	LATENCY_MAX,
	LATENCY_RANKS
};

/* One allocator. Times are sums over the processes, and memory is that of the largest. */
struct replay_run {
	const char *allocator;
	char *library; /* the file that served the calls; NULL for the debug heap */
	double seconds, fastest, slowest; /* the median and the extremes of the repeats */
	uint64_t peak_rss_bytes;          /* the median */
	uint64_t latency_ns[LATENCY_RANKS];
	struct id_map outcomes; /* for replay_outcome */
	/* If the allocator failed, crashed or hung: why, and where. There are no figures then. */
	char *failure;
	uint64_t failed_request;
	uint32_t failed_process;
};

struct replay {
	uint64_t operations; /* allocations and frees; a realloc is one of each */
	uint64_t peak_live_bytes;
	uint32_t process_count;
	uint64_t thread_count;
	ARRAY(struct replay_run) runs;
	struct replay_heap heap; /* at `until`, on the first allocator */
};

/*
 * False if the replay could not be done: an allocator does not load, or the machine is too small.
 * An allocator that fails along the way is a result. Either way, free the replay.
 */
bool replay_trace(struct trace *trace, const struct replay_options *options, struct replay *replay,
                  struct failure *failure);
void replay_free(struct replay *replay);
bool replay_has_failure(const struct replay *replay);

/* What the allocator made of a process's first, second or later NOTE_ERROR. */
enum error_outcome replay_outcome(const struct replay_run *run, uint32_t process, uint64_t ordinal);
