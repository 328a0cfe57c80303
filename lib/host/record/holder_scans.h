/* Takes the graphs of a process's scans, and stores who keeps its memory alive. */
#pragma once

#include "host/record/message.h"
#include "host/record/recorder.h"

/* For MESSAGE_GRAPH_BEGIN, _REGION, _WORDS and _END. The work is done on the symbolizer's thread.
 */
void holder_scans_take(struct recorder *recorder, struct process *process,
                       const struct message *message);
/* Forgets a graph that has no end. */
void holder_scans_abandon(struct process *process);
