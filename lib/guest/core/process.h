/* Which process this is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct process {
	int pid; /* 0 until the runtime is active */
	char **arguments;
	uintptr_t main_descriptor; /* the first thread's thread pointer */
};

extern struct process process;

/* In the first thread, as the runtime starts. */
void process_start(char **arguments);
/* The kernel's copy, which follows the arguments. It serves until libc has set `environ`. */
char **process_first_environment(char **arguments);
/* As the runtime becomes active, and again in each child of fork. */
void process_take_pid(void);
/* False in a child of vfork, which shares our memory but is another process. */
bool process_is_current(void);
