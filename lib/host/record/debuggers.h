/* Notices a debugger that attaches: its breakpoints work only in a process's original code. */
#pragma once

#include "host/record/recorder.h"

/* Call in every round. Now and then it looks, and sets the session's debugged_process. */
void debuggers_poll(struct recorder *recorder);
