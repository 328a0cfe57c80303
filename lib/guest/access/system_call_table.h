/* Which arguments of each system call point to memory, and how much of it the kernel touches. */
#pragma once

#include <stdint.h>

enum buffer_kind {
	BUFFER_NONE,
	BUFFER_IN,          /* `count` units are read */
	BUFFER_OUT,         /* `count` units are written */
	BUFFER_OUT_COUNTED, /* as many units are written as the result says, and at most `count` */
	BUFFER_OUT_IF_ANY,  /* one unit is written, unless the result is 0 */
	BUFFER_OUT_SIZED,   /* `count` points to the number of bytes that were written */
	BUFFER_SOCKET_ADDRESS, /* likewise, but the number may be more than were */
	BUFFER_STRING,
	BUFFER_STRINGS,  /* up to a NULL */
	BUFFER_PARTS_IN, /* struct iovec */
	BUFFER_PARTS_OUT,
	BUFFER_MESSAGE_IN, /* struct msghdr */
	BUFFER_MESSAGE_OUT,
	BUFFER_MESSAGES_IN, /* struct mmsghdr */
	BUFFER_MESSAGES_OUT
};

enum {
	MAX_CALL_BUFFERS = 3,
	NO_COUNT = UINT8_MAX /* one unit */
};

struct call_buffer {
	uint8_t kind;
	uint8_t pointer, count; /* the indices of arguments */
	uint16_t unit;
};

/* MAX_CALL_BUFFERS of them, or NULL. */
const struct call_buffer *system_call_buffers(long number);
