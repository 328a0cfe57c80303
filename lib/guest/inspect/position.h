/* Where the calling thread is, and what it holds, for a leak scan. */
#pragma once

#include "guest/scan/stop_world.h"

/* As a signal found it. */
struct thread_position position_at_signal(const ucontext_t *interrupted);
/* As it will be once `function`, which is running, has returned. */
void position_after(uintptr_t function, struct thread_position *position);

/* Whether a scan would see all that the thread holds. */
bool position_is_stoppable(void);
/* For stop_world(). */
thread_locator position_if_stoppable;
