/*
 * Makes one thread of another process call a function, while the others run on. The function
 * returns into a signal frame of our making, from which the kernel restores the thread. So the
 * thread finds its way back alone, at whatever moment we die.
 */
#pragma once

#include "host/attach/target.h"

struct remote_call {
	uint64_t function;
	/* Copied to the thread's stack, and back after the call. Its address is the first argument.
	 */
	void *data;
	size_t size;
	uint64_t second_argument;
	/* Called again and again while we wait for a thread. Both may be NULL. */
	void (*while_waiting)(void *context);
	bool (*is_cancelled)(void);
	void *context;
};

bool remote_call_make(struct target *target, const struct remote_call *call,
                      struct failure *failure);
