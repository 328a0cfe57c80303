/* The state of a recording, shared by the files of this folder. */
#pragma once

#include "host/record/address_map.h"
#include "host/record/decoder.h"
#include "host/record/modules.h"
#include "host/record/prefaulter.h"
#include "host/record/session_server.h"
#include "host/util/text_map.h"
#include "host/util/worker_pool.h"

/* The reading end of a ring. */
struct ring_reader {
	struct ring *ring;
	uint32_t index;
	uint32_t tail, head, mask;
	uint32_t tid, thread;
	uint64_t resizing; /* an address that its thread is inside realloc with */
	bool resize_was_freed;
	struct trace_mapping remapping; /* what its thread is inside mremap with, if it is known */
};

/* From the process's own numbers to the trace's. */
struct numbering {
	ARRAY(uint32_t) ids;
};

struct resident_sampling {
	uint64_t last_us;
	uint64_t last_bytes, last_peak_bytes; /* as written */
	uint64_t parted_bytes;                /* when the parts were last measured */
	bool is_over;
};

enum process_phase {
	PHASE_EXPECTED, /* its fork was announced, or it has claimed a ring */
	PHASE_DESCRIBING,
	PHASE_RUNNING,
	PHASE_ENDED /* it has sent MESSAGE_END, but keeps its rings until it is dead */
};

struct process {
	uint32_t number;
	enum process_phase phase;
	struct trace_process info; /* owns its texts */
	struct trace_stream *stream;
	struct begin_message begin;
	uint64_t begin_stamp;
	int pidfd; /* or -1 */
	bool is_dead;
	bool is_drained;   /* in this round, in parallel with others */
	bool is_finishing; /* at the end of this round */
	bool lost_events, crashed;
	bool is_attached; /* it was running before the recording began */
	bool runs_own_code, wrote_arguments;
	char *test; /* the one that is running, or NULL; a child of fork is part of it */
	enum test_framework framework;
	struct text_map unchecked; /* the parts that it has named so far */
	ARRAY(struct ring_reader) sources;
	uint32_t thread_count;
	struct resident_sampling resident;

	ARRAY(struct module *) loaded;  /* each once; the executable first */
	ARRAY(struct module *) modules; /* by the process's numbers */
	struct numbering frames, stacks;
	struct holder_scan *holder_scan; /* whose graph is arriving; or NULL */
	struct address_map blocks;       /* release mode */
	size_t listed;                   /* how far `blocks` has been handed back */
};

/*
 * A program that an exec or a spawn is about to start. If its pid ends before the runtime reports
 * from it, it ran unrecorded.
 */
struct launch {
	uint32_t pid, parent;
	char *path;
	int pidfd;
	bool can_watch, is_dead, is_finishing;
};

struct mapped_ring {
	struct ring *ring;
	bool is_read; /* by a process's source */
};

struct recorder {
	const struct record_options *options;
	char *const *command;
	uint32_t first_pid;
	bool first_has_ended;
	int first_status;
	int events; /* epoll: the pidfds and the socket */
	struct session_server server;
	struct trace_writer *writer;
	struct module_table *module_table;
	struct snapshots *snapshots;
	struct worker_pool *drain_helpers;
	struct prefaulter prefaulter;
	struct attachment *attachment; /* or NULL */
	uint64_t time_us;
	uint64_t next_debugger_search_us;
	uint64_t resident_parts_us;      /* the time spent on measuring them */
	size_t debugger_search_position; /* in `processes` */

	ARRAY(struct process *) processes; /* by number */
	ARRAY(struct launch) launches;
	ARRAY(struct mapped_ring) rings;
	struct id_map begin_stamps; /* pid to that of its latest image */
	struct id_map trace_ids;    /* pid to its latest image in the trace */
	struct id_map errors_seen, culprits_printed;

	_Alignas(16) char message[MAX_MESSAGE_BYTES + 1];
};

static inline uint32_t numbering_get(const struct numbering *numbering, uint64_t number)
{
	return number < numbering->ids.count ? numbering->ids.items[number] : 0;
}

/* After a loss, a free might name a block that the trace never saw. */
static inline bool takes_events(const struct process *process)
{
	return process->phase == PHASE_RUNNING && !process->lost_events;
}

/* What a process has until it says that its accesses are checked. */
static inline enum access_checks recorder_initial_accesses(const struct recorder *recorder)
{
	if (recorder->options->mode != MODE_DEBUG)
		return ACCESSES_OFF;
	if (!decoder_is_built_in)
		return ACCESSES_UNAVAILABLE;
	return recorder->options->heap.checks_access ? ACCESSES_UNCHECKED : ACCESSES_OFF;
}

void numbering_set(struct numbering *numbering, uint64_t number, uint32_t id);

/* `source` may be NULL. */
void recorder_note(struct recorder *recorder, struct process *process,
                   const struct ring_reader *source, const struct trace_note *note);
/* So that the file can be read while it is written, and little is lost if we are killed. */
void recorder_flush(struct recorder *recorder);
