/*
 * The one lock of the rare paths inside the user's process. A holder may take it again, and runs
 * with signals blocked, so that no handler can meet it held or stop its holder.
 */
#pragma once

#include "shared/base/invariant.h"

#include <stdbool.h>

void slow_lock(void);
/* For a handler that has all signals blocked. False if anyone holds it, this thread included. */
bool slow_try_lock(void);
void slow_unlock(void);
/* The holder calls these around a fork. If the fork is stuck, other threads may borrow the lock. */
void slow_lock_begin_fork(void);
void slow_lock_end_fork(void);
/* In any new child, in place of slow_lock_end_fork(): a thread that held the lock is gone. */
void slow_lock_after_fork(void);

/* By the calling thread. For invariant(). */
bool slow_lock_is_held(void);
