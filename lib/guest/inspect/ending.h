/* The last thing that a process does: check its guards, scan for leaks, and tell the recorder. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* Hooks exit(), and so a return from main and the end of the last thread. */
void ending_start(void);

/* The program has called `function`, which has not returned. Its callers' frames are roots. */
_Noreturn void ending_by_exit(uintptr_t function, int status);
/* Checks the guards. The process goes on, since the exec may fail. */
void ending_before_exec(void);
/* Returns with the other threads stopped; the caller lets the signal end the process. */
void ending_by_signal(const siginfo_t *info, const ucontext_t *context, bool is_crash);
