/* One process of the trace being written. It keeps the trace sound, whatever the log says. */
#pragma once

#include "host/import/summary.h"
#include "host/trace/block_table.h"
#include "host/trace/writer.h"

enum {
	IMPORT_BATCH = 256
};

struct import_process {
	struct trace_writer *writer;
	struct import_summary *summary;
	/* Its first part is read at the first event, its ending at the end. */
	struct trace_process description;
	struct trace_stream *stream;
	uint32_t thread; /* the parser keeps these two up to date */
	uint64_t time_us;
	uint64_t last_request;
	struct block_table blocks;
	struct id_map requests; /* by address */
	size_t event_count;
	struct trace_event events[IMPORT_BATCH + 1];
};

struct import_call {
	uint64_t address; /* 0 if the log has none */
	uint64_t size;
	uint64_t request; /* 0 for the next */
	uint32_t stack;
	uint8_t call, alignment_log2;
};

void import_process_init(struct import_process *process, struct trace_writer *writer,
                         struct import_summary *summary);
struct trace_stream *import_process_stream(struct import_process *process);
/* `gap` may be NULL. */
void import_process_end(struct import_process *process, const char *gap);
void import_process_free(struct import_process *process);

/* Returns the request. Unless the call names one, a live block at the address is freed first. */
uint64_t import_allocate(struct import_process *process, const struct import_call *call);
/*
 * Frees the call's request or else the block at its address; notes a foreign free if none is live.
 */
bool import_release(struct import_process *process, const struct import_call *call);
/* For a parser that keeps track of all live blocks itself; the call describes the block. */
void import_untracked(struct import_process *process, enum event_kind kind,
                      const struct import_call *call);
/* Both as one realloc. Returns the new request. */
uint64_t import_resize(struct import_process *process, const struct import_call *old,
                       const struct import_call *call);
/* Makes one realloc of the last two events, if they are a free and an allocation. */
void import_join_resize(struct import_process *process);
void import_failed(struct import_process *process, const struct import_call *call);
void import_note(struct import_process *process, const struct trace_note *note);

/* Rounds up to a power of two, as memalign does. False if a trace cannot hold that. */
bool import_set_alignment(struct import_call *call, uint64_t alignment);

static inline bool import_is_live(const struct import_process *process, uint64_t address)
{
	return address && id_map_find(&process->requests, address);
}
