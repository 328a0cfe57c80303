/*
 * The lock of the code cache. Its holder takes no signal and waits for nothing else, so it
 * may be taken anywhere: in a signal handler, and under the slow lock or one of libc's.
 */
#pragma once

#include <stdbool.h>

bool translator_lock_start(void);
/* Calls the function under the lock, on a stack of its own, and keeps the vector registers. */
void with_translator_lock(void (*function)(void *), void *argument);
