/*
 * A program leaks and then ends with _exit and a non-zero status, so no exit handler or
 * destructor runs.
 */
#include "scrub.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) static void leak(void)
{
	memset(malloc(48), 'x', 48); /* SITE */
}

int main(void)
{
	leak();
	scrub();
	_exit(7);
}
