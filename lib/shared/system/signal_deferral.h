/*
 * Keeps signals away from a short stretch of code. Blocking them takes two system calls, and a
 * signal hardly ever comes. So where that is safe nothing is blocked, and a handler that finds the
 * thread in such a stretch blocks them and sends its own signal again.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Allow it only while the process has one thread, every handler begins with signal_is_deferred(),
 * and none is for a real-time signal, whose order could change. Call it outside a stretch.
 */
void signal_deferral_allow(bool is_allowed);

/* Stretches do not nest. The second takes what the first gave. */
uint64_t signal_deferral_begin(void);
void signal_deferral_end(uint64_t mask);

/* If true, the handler must just return: the signal comes again at the end of the stretch. */
bool signal_is_deferred(const siginfo_t *info, ucontext_t *context);
