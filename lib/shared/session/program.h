/* A look at a program's file before it is started. Allocates nothing, and leaves errno alone. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* The absolute path that exec would run, searching PATH if asked; else the name as it is. */
void program_locate(const char *name, bool search, char path[PATH_MAX]);

/* Such as a 32-bit program, whose loader would complain of the runtime. */
bool program_is_for_another_machine(const char *path);

/* Whether a tracer with this name, as /proc/PID/comm gives it, sets breakpoints in the code. */
bool program_is_debugger(const char *name);
