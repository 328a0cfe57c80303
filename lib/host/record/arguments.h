/*
 * A helper's arguments are not kept, as they often hold secrets. But a process is known to be no
 * helper only once it loads the user's code, so it enters the trace with its program's name alone.
 */
#pragma once

#include "host/record/recorder.h"

/* Begins the process's stream, with its arguments if they are known to be wanted. */
void arguments_begin_stream(struct recorder *recorder, struct process *process);
/* It has loaded this file. */
void arguments_notice_code(const struct recorder *recorder, struct process *process,
                           const char *path);
/* Before its stream ends: notes that arguments were left out, if any were. */
void arguments_finish(struct process *process);
