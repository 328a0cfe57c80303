/*
 * The one lock of the rare paths inside the user's process. A holder may take it again, and runs
 * with signals blocked, so that no handler can meet it held or stop its holder.
 */
#pragma once

#include <stdbool.h>

void slow_lock(void);
/* For a handler that has all signals blocked. False if anyone holds it, this thread included. */
bool slow_try_lock(void);
void slow_unlock(void);
/* In a child whose fork did not take the lock: the thread that held it may be gone. */
void slow_lock_after_fork(void);
