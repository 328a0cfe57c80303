#pragma once

#include "host/record/recorder.h"

/* Writes the error, whose stacks are the trace's, and shows it at once if it is a new one. */
void errors_take(struct recorder *recorder, struct process *process,
                 const struct ring_reader *source, const struct heap_error *error);
