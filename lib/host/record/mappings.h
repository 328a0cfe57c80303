/* Turns a process's messages about mappings into notes, of anonymous memory only. */
#pragma once

#include "host/record/recorder.h"

void mappings_take(struct recorder *recorder, struct process *process, struct ring_reader *source,
                   const struct mapping_message *message);
