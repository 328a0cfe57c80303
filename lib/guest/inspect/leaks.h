/* Checks the guards and scans for leaks. Call these inside the runtime, with the slow lock held. */
#pragma once

#include "guest/core/thread.h"
#include "guest/inspect/position.h"
#include "guest/scan/scan.h"

/* As stop_world(), but no thread is stopped where the scan could not see its block. */
bool leaks_stop_world(struct stopped_threads *world, const struct thread_position *own);
void leaks_check_guards(enum error_moment moment);
/*
 * Logs the scan, or returns why there is none; at the end (snapshot 0) it logs that too. `world` is
 * NULL if the threads could not be stopped.
 */
const char *leaks_scan(struct thread *thread, const struct stopped_threads *world,
                       uint32_t snapshot);
/* A scan in debug mode that is not logged. False if it could not be done. */
bool leaks_find(const struct stopped_threads *world, lost_visitor *lost);
