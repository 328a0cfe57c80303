/* Handles a process's messages: all that it logs besides allocations and frees. */
#pragma once

#include "host/record/recorder.h"

struct message {
	enum message_kind kind;
	uint64_t stamp;
	const char *body; /* aligned, and followed by a NUL */
	size_t size;
};

void messages_take(struct recorder *recorder, struct process *process, struct ring_reader *source,
                   const struct message *message);
