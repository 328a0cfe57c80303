/* Turns a process's log entries into the trace's events. */
#pragma once

#include "host/record/recorder.h"

/*
 * Merges the entries of the process's threads by their stamps, up to `limit`, and returns how many
 * it took. None can come too early: whatever an entry depends on, such as the allocation that it
 * frees, has an earlier stamp and was in a ring before it.
 */
size_t drain_process(struct recorder *recorder, struct process *process, uint64_t limit);

struct drained {
	size_t count;
	bool has_stopped_early;
};

/*
 * The same, but it stops at an entry that may concern more than this process: a message or a bad
 * free. So several threads may call it at once, each for a process of its own.
 */
struct drained drain_own_entries(struct recorder *recorder, struct process *process,
                                 uint64_t limit);
/* About how many entries are waiting. */
size_t drain_backlog(const struct process *process);
