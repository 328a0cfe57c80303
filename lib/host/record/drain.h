/* Turns a process's log entries into the trace's events. */
#pragma once

#include "host/record/recorder.h"

/*
 * Takes the entries stamped before `limit`, merged in order. That is safe because what led to an
 * entry was published before the entry was stamped. Returns how many there were.
 */
size_t drain_process(struct recorder *recorder, struct process *process, uint64_t limit);
