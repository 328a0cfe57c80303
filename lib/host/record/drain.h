/* Turns a process's log entries into the trace's events. */
#pragma once

#include "host/record/recorder.h"

/*
 * Takes the entries stamped before `limit`, merged in order. That is safe because what led to an
 * entry was published before the entry was stamped. Returns how many there were.
 */
size_t drain_process(struct recorder *recorder, struct process *process, uint64_t limit);

/* Writes the events gathered so far, and then the note. `source` may be NULL. */
void drain_note(struct recorder *recorder, struct process *process, const struct source *source,
                const struct trace_note *note);
void numbering_set(struct numbering *numbering, uint64_t number, uint32_t id);
