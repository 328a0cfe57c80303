/* Handles a process's messages: all that it logs besides allocations and frees. */
#pragma once

#include "host/record/message.h"
#include "host/record/recorder.h"

void messages_take(struct recorder *recorder, struct process *process, struct ring_reader *source,
                   const struct message *message);
