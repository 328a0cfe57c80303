/* A look at a program's file before it is started. Allocates nothing, and leaves errno alone. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* The absolute path that exec would run, searching PATH if asked; else the name as it is. */
void program_locate(const char *name, bool search, char path[PATH_MAX]);

enum program_kind {
	PROGRAM_ORDINARY,
	/* The loaders of these would refuse the runtime, so it must not be preloaded. */
	PROGRAM_FOR_ANOTHER_MACHINE, /* such as a 32-bit one */
	PROGRAM_FOR_MUSL
};

enum {
	MAX_INTERPRETERS = 4 /* of a script, each a script for the next; as the kernel */
};

/* That of a script is its interpreter's. */
enum program_kind program_kind_of(const char *path);
/* Cuts the interpreter's path out of the text that a file begins with. NULL if it is no script. */
const char *program_interpreter_in(char *text);

/* Whether a tracer with this name, as /proc/PID/comm gives it, sets breakpoints in the code. */
bool program_is_debugger(const char *name);
