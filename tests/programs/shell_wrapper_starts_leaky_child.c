/*
 * The leak is in a program started through system(), so a shell sits between it and the recorded
 * process.
 */
#include "scrub.h"

#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) static void leak(void)
{
	memset(malloc(72), 'c', 72); /* SITE */
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		leak();
		scrub();
		return 0;
	}
	setenv("WRAPPED_PROGRAM", argv[0], 1);
	/* The shell execs, so that its own heap is not part of the answer. */
	return system("exec \"$WRAPPED_PROGRAM\" child") == -1;
}
