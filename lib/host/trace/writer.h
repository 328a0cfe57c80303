/*
 * Writes a trace. Catalog calls may come from any thread; a stream belongs to one thread at a
 * time. Texts are copied. After a write error all calls do nothing, and closing reports it.
 */
#pragma once

#include "host/trace/model.h"
#include "host/util/failure.h"

struct trace_writer;
struct trace_stream;

/*
 * Creates `path` with mode 0600 and locks it. A trace already there becomes PATH.old; any other
 * file, or a trace that is being written, is left alone and is a failure.
 */
struct trace_writer *trace_writer_open(const char *path, struct failure *failure);
/* Marks the trace whole. All streams must have ended. */
bool trace_writer_close(struct trace_writer *writer, struct failure *failure);
/* Deletes the new file and puts the earlier trace back. All streams must have ended. */
void trace_writer_discard(struct trace_writer *writer);
/* Sends the catalog so far to the file, for readers of a running trace. */
void trace_writer_flush(struct trace_writer *writer);
/* Returns once all that was flushed is in the file. */
void trace_writer_wait(struct trace_writer *writer);

/*
 * Unless this is called before the first stream begins, or a process has keeps_secrets, commands
 * are masked (util/secrets.h) and only the first few damaged bytes of an error are written.
 */
void trace_writer_keep_secrets(struct trace_writer *writer);
/* A value to mask in commands from now on, beside those of our own environment. */
void trace_writer_add_secret(struct trace_writer *writer, const char *value);

/* Each returns the new entry's ID. Frames and stacks that were added before keep theirs. */
uint32_t trace_add_module(struct trace_writer *writer, const struct trace_module *module);
uint32_t trace_add_source(struct trace_writer *writer, const struct trace_source *source);
uint32_t trace_add_frame(struct trace_writer *writer, uint32_t module, uint64_t address,
                         bool *is_new);
/* Past TRACE_MAX_STACK_DEPTH the frame replaces the caller's innermost one. */
uint32_t trace_add_stack(struct trace_writer *writer, uint32_t frame, uint32_t caller);
struct trace_stack trace_added_stack(struct trace_writer *writer, uint32_t id);
/* At most once for a frame, at any time after it was added. */
void trace_add_locations(struct trace_writer *writer, uint32_t frame,
                         const struct trace_location *locations, size_t count);
/* Sets that of the frame's module. */
void trace_add_debug_problem(struct trace_writer *writer, uint32_t frame, const char *problem);

/* Takes pid, parent, mode, forked, start_us, executable, directory, command, accesses,
 * label and keeps_secrets. */
struct trace_stream *trace_stream_begin(struct trace_writer *writer,
                                        const struct trace_process *process);
uint32_t trace_stream_process(const struct trace_stream *stream);
/* As of the notes so far. */
const struct mapping_table *trace_stream_mappings(const struct trace_stream *stream);
/* For a process that began with its program's name alone: takes the whole command. */
void trace_stream_arguments(struct trace_stream *stream, const char *const *command, size_t count);
void trace_stream_module(struct trace_stream *stream, uint32_t module);
void trace_stream_gap(struct trace_stream *stream, const char *sentence);
void trace_stream_accesses(struct trace_stream *stream, enum access_checks accesses);
void trace_stream_unchecked(struct trace_stream *stream, const char *part);
void trace_stream_reaped(struct trace_stream *stream, struct trace_reaped reaped);
/* The events and errors from here on are this test's; with NULL, no test's. */
void trace_stream_test(struct trace_stream *stream, enum test_framework framework,
                       const char *name);
/* The same for a test whose place is known. They must come in order. */
void trace_stream_placed_test(struct trace_stream *stream, const struct trace_test *test);
void trace_stream_suppressions(struct trace_stream *stream, const char *text);
/*
 * Appends allocations and frees. A free needs its block's request, address and size, and must be
 * of a live block; a realloc comes in one call. The block's stack, call and birth are not read.
 * Time never runs backwards.
 */
void trace_stream_events(struct trace_stream *stream, const struct trace_event *events,
                         size_t count);
void trace_stream_note(struct trace_stream *stream, uint32_t thread, uint64_t time_us,
                       const struct trace_note *note);
/* A NOTE_LOST with its live block, but for `born_ms`, which lets a report skip the events. */
void trace_stream_lost(struct trace_stream *stream, uint32_t thread, uint64_t time_us,
                       const struct trace_block *block, bool indirect);
void trace_stream_flush(struct trace_stream *stream);
/* Takes ending, status, own_signal, end_us and page_guarded, and frees the stream. */
void trace_stream_end(struct trace_stream *stream, const struct trace_process *process);
