/*
 * Numbers requests, and picks the few that are special: guarded by a page, failed, or stopped at.
 */
#pragma once

#include "guest/core/thread.h"

enum {
	/* So many of the first blocks from each stack get a page guard, while the budget lasts. */
	GUARDED_PER_STACK = 2
};

/* While this is above 0, the thread's new blocks are never leaks. */
extern THREAD_LOCAL unsigned policy_leak_checks_off;

void policy_start(void);
/* No request so far has a higher number. */
uint64_t policy_requests_taken(void);
/* No request so far has a higher number than this, and every later one will. */
uint64_t policy_checkpoint(const struct thread *thread);
/* From now on every allocation comes to policy_decide(), and every free is special. */
void policy_see_every_call(void);
/* After a change to `runtime.options`. */
void policy_reconsider(void);
/* Sets the request's number and guard. False if it is to fail. */
bool policy_decide(struct thread *thread, struct heap_request *request, uint32_t stack_seen);
void policy_note_failure(struct thread *thread, const struct heap_request *request,
                         bool on_purpose);
