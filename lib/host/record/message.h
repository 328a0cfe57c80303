/* One of a process's messages, as it was taken from a ring. */
#pragma once

#include "shared/session/entry.h"

#include <string.h>
#include <sys/param.h>

struct message {
	enum message_kind kind;
	uint64_t stamp;
	const char *body; /* aligned, and followed by a NUL */
	size_t size;
};

/* Copies the message's fields, and returns the text after them. */
static inline const char *message_fields(const struct message *message, void *fields, size_t size)
{
	memset(fields, 0, size);
	memcpy(fields, message->body, MIN(size, message->size));
	return message->body + MIN(size, message->size);
}
