/* Programs that ran without the runtime, and why. */
#pragma once

#include "host/trace/writer.h"

/* Adds a process without events, with the reason and the remedy. `command` may be NULL. */
void unrecorded_write(struct trace_writer *writer, struct trace_process *process, const char *path,
                      char *const command[], const char *runtime_path);

/* Whether the Go toolchain linked this file. */
bool program_is_go(const char *path);
