/*
 * Finds the names of frames and stores them in the trace, on a thread of its own, so that the
 * program never waits for debug information to be read. Jobs run in the order given.
 */
#pragma once

#include "host/symbols/symbols.h"
#include "host/trace/writer.h"

#include <time.h>

struct naming;

struct naming *naming_start(struct trace_writer *writer);
/* Finishes all jobs first. */
void naming_stop(struct naming *naming);

/* `built` is when the file was written. */
void naming_add_frame(struct naming *naming, struct symbol_file *file, struct timespec built,
                      uint64_t address, uint32_t frame);
/* For a frame that is only a file and a line. Not a job: it is done on return. */
void naming_add_place(struct naming *naming, const char *file, uint32_t line, struct timespec built,
                      uint32_t frame);
/* Takes the file over, and closes it once the jobs before are done. */
void naming_close_file(struct naming *naming, struct symbol_file *file);
/* Jobs wait for this, so that the thread is not woken for each. */
void naming_wake(struct naming *naming);
/* Until the next job is added, the caller may then use the files itself. */
void naming_wait(struct naming *naming);
