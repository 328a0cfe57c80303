/* Nothing scrubs the stack, so a copy of a pointer that heaptrace left there would hide its leak.
 */
#include <stdlib.h>

static void *volatile sink;

__attribute__((constructor)) static void early(void)
{
	sink = malloc(27); /* SITE */
	sink = NULL;
}

__attribute__((noipa)) static void *make(void)
{
	return sink = malloc(24); /* SITE */
}

/* Its frame lies over that of make(), and is mostly never written. */
__attribute__((noipa)) static void leave(void)
{
	volatile char unused[512];

	unused[0] = 0;
	exit(unused[0]);
}

int main(int argc, char **argv)
{
	(void)argv;
	make();
	sink = NULL;
	if (argc > 1)
		leave();
	return 0;
}
