/*
 * Finds the names of frames and stores them in the trace, on a thread of its own, so that the
 * program never waits for debug information to be read. Jobs run in the order given.
 */
#pragma once

#include "host/symbols/symbols.h"
#include "host/trace/writer.h"

#include <time.h>

struct symbolizer;

struct symbolizer *symbolizer_start(struct trace_writer *writer);
/* Finishes all jobs first. */
void symbolizer_stop(struct symbolizer *symbolizer);

/* `built` is when the file was written. */
void symbolizer_add_frame(struct symbolizer *symbolizer, struct symbol_file *file,
                          struct timespec built, uint64_t address, uint32_t frame);
/* For a frame that is only a file and a line. Not a job: it is done on return. */
void symbolizer_add_source_line(struct symbolizer *symbolizer, const char *file, uint32_t line,
                                struct timespec built, uint32_t frame);
/* Takes the file over, and closes it once the jobs before are done. */
void symbolizer_close_file(struct symbolizer *symbolizer, struct symbol_file *file);
/* Runs it on that thread, where it may use the files that have not been closed by now. */
void symbolizer_add_task(struct symbolizer *symbolizer, void (*task)(void *context), void *context);
/* Whether any of those is unfinished. */
bool symbolizer_has_tasks(const struct symbolizer *symbolizer);
/* Jobs wait for this, so that the thread is not woken for each. */
void symbolizer_wake(struct symbolizer *symbolizer);
/* Until the next job is added, the caller may then use the files itself. */
void symbolizer_wait(struct symbolizer *symbolizer);
