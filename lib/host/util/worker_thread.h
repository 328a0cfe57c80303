#pragma once

#include <pthread.h>
#include <stdbool.h>

/*
 * Starts a thread that takes no signals. The first thread then handles them all, one at a time and
 * in order, which the recorder's handler relies on.
 */
bool worker_thread_start(pthread_t *thread, void *(*work)(void *), void *argument);
/* How many this process may run on. */
unsigned usable_processors(void);
