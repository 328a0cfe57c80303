/* Prints the caller's stack on one line: addresses within calls, as a PIE's ELF file counts. */
#pragma once

#include <execinfo.h>
#include <stdio.h>

extern char __executable_start[];
extern char etext[];

static __attribute__((noinline)) int print_stack(int value)
{
	void *frames[32];
	int count = backtrace(frames, 32);

	for (int i = 1; i < count; i++) {
		char *frame = (char *)frames[i];

		if (frame < __executable_start || frame > etext)
			break;
		printf("%tx ", frame - 1 - __executable_start);
	}
	return printf("\n") + value;
}
