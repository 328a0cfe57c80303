/*
 * A leaked pointer is deliberately left all over a returned function's frame, which the exit
 * path then reuses.
 */
#include <stdlib.h>

__attribute__((noinline)) static void leak(void)
{
	void *volatile copies[2048];

	copies[0] = malloc(96); /* SITE */
	for (int i = 1; i < 2048; i++)
		copies[i] = copies[0];
}

int main(void)
{
	/* No scrubbing here: no live frame holds the pointer when exit is called. */
	leak();
	exit(0);
}
