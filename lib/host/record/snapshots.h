/* The recorder's part in a snapshot: takes requests one at a time, and signals the processes. */
#pragma once

#include "host/record/recorder.h"

struct snapshots *snapshots_open(const char *trace_path);
/* Once a round. */
void snapshots_poll(struct recorder *recorder);
/* For MESSAGE_SNAPSHOT_BEGIN and _END. */
void snapshots_take_message(struct recorder *recorder, const struct process *process,
                            enum message_kind kind, uint32_t number, const char *gap);
/* After the last process has been finished. */
void snapshots_close(struct recorder *recorder);
