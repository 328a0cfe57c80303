/* How the library's API takes part in heap calls. None of this touches their common path. */
#pragma once

#include "guest/core/thread.h"

/*
 * Any may be NULL. The first three see every call only after policy_see_every_call(), and run
 * inside the runtime.
 */
struct observer {
	/* May change the stack and the type. False refuses the request. */
	bool (*request)(struct thread *thread, struct heap_request *request);
	void (*failure)(const struct heap_request *request);
	/* May change the stack. True if nothing is left to do. */
	bool (*free)(struct thread *thread, uint32_t *stack, void *pointer, enum heap_call call);
	/* True if the program's own report hook has handled the error, and the program goes on. */
	bool (*error)(const struct heap_error *error);
	/* After the program's exit handlers and destructors. */
	void (*exit)(void);
};

/* The one that is installed. At first all its functions are NULL. */
extern const struct observer *_Atomic observer;

/* Call with the slow lock held. `functions` must last for ever. */
void observer_install(const struct observer *functions);
