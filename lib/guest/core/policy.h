/*
 * Numbers requests, and picks the few that take the slow path: to be guarded, failed or stopped at.
 */
#pragma once

#include "guest/core/settings.h"
#include "guest/core/thread.h"

enum {
	/* The first requests from each stack take the slow path, where --fail-stack sees them. */
	SLOW_REQUESTS_PER_STACK = 2
};

/* While this is above 0, the thread's new blocks are never leaks. */
extern THREAD_LOCAL unsigned policy_leak_checks_off;

/* A free that is called from here takes the slow path: at first, only those of the loader. */
extern struct range policy_slow_free_callers;

void policy_start(void);
/* False if the program has its own malloc, and that has passed no call on to us. */
bool policy_sees_programs_heap(void);

/* No request so far has a higher number than this, and every later one will. */
uint64_t policy_checkpoint(const struct thread *thread);
/* From now on every allocation and every free takes the slow path. */
void policy_see_every_call(void);
/* After a change to `settings.options`. */
void policy_reconsider(void);
/* Sets the request's number and guard. False if it is to fail. */
bool policy_decide(struct thread *thread, struct heap_request *request, uint32_t stack_seen);
void policy_note_failure(struct thread *thread, const struct heap_request *request,
                         bool on_purpose);
