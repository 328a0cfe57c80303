/* Reads a trace. Whatever the file holds, every ID and enum that comes out is in range. */
#pragma once

#include "host/trace/model.h"
#include "host/util/failure.h"

struct trace;
struct trace_cursor;

/*
 * Checks every chunk's checksum and loads the catalog. A file that is cut or damaged past its
 * header opens up to that point. NULL on failure, with a message that names the path.
 */
struct trace *trace_open(const char *path, struct failure *failure);
void trace_close(struct trace *trace);

/*
 * A trace of version 1 was written with its secrets. This masks them as a writer does now, or marks
 * them as kept. Call it before showing any trace.
 */
void trace_handle_secrets(struct trace *trace, bool keeps_secrets);

/* Lives as long as the trace. */
const struct trace_catalog *trace_catalog(const struct trace *trace);

/*
 * NULL for a whole file; else a sentence on why part is missing (cut, damaged, still being
 * written). Cursors can find more damage, so ask after reading.
 */
const char *trace_damage(const struct trace *trace);

/* NULL unless old events were folded into totals; then a sentence that says so. */
const char *trace_folding(const struct trace *trace);
/* Either of those two sentences, or NULL if the trace has all its events. */
const char *trace_missing_events(const struct trace *trace);

/*
 * Reads one process's events, which begin with those that its DIGEST_FOLDED keeps. Cursors of one
 * trace may run in different threads.
 */
struct trace_cursor *trace_cursor_open(struct trace *trace, uint32_t process);
/* Reads only what its DIGEST_VERDICT keeps: errors, and the last scan without its edges. */
struct trace_cursor *trace_cursor_open_verdict(struct trace *trace, uint32_t process);
void trace_cursor_close(struct trace_cursor *cursor);

/* Valid until the cursor's next call. Only the last event can be an EVENT_NOTE. */
struct trace_batch {
	const struct trace_event *events;
	size_t count;
	const struct trace_note *note; /* that event's content, or NULL */
	bool is_in_digest;             /* the totals of a digest count these events already */
};

/* False at the end of the process's events, or at damage. */
bool trace_cursor_next(struct trace_cursor *cursor, struct trace_batch *batch);

/* The live blocks as of the end of the last batch. */
const struct block_table *trace_cursor_blocks(const struct trace_cursor *cursor);
