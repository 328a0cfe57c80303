/* Turns a process's log entries into the trace's events. */
#pragma once

#include "host/record/recorder.h"

/*
 * Merges the entries of the process's threads by their stamps, up to `limit`, and returns how many
 * it took. None can come too early: whatever an entry depends on, such as the allocation that it
 * frees, has an earlier stamp and was in a ring before it.
 */
size_t drain_process(struct recorder *recorder, struct process *process, uint64_t limit);
