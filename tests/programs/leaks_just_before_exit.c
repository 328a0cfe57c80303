/* Nothing scrubs the stack, so a copy of a pointer that heaptrace left there would hide its leak.
 */
#include <stdlib.h>

static void *volatile sink;

__attribute__((constructor)) static void early(void)
{
	sink = malloc(27); /* SITE */
	sink = NULL;
}

__attribute__((noipa)) static void *make(size_t size, int by_realloc)
{
	return sink = by_realloc ? realloc(malloc(1), size) : malloc(size); /* SITE */
}

/* Its frame lies over that of make(), and is mostly never written. */
__attribute__((noipa)) static void leave(void)
{
	volatile char unused[1024];

	unused[0] = 0;
	exit(unused[0]);
}

/* With arguments, it calls exit(): the size, how many calls go before, and whether to realloc. */
int main(int argc, char **argv)
{
	size_t size = argc > 1 ? strtoul(argv[1], NULL, 10) : 24;

	for (long earlier = argc > 2 ? strtol(argv[2], NULL, 10) : 0; earlier >= 0; earlier--) {
		free(sink);
		make(size, argc > 3);
	}
	sink = NULL;
	if (argc > 1)
		leave();
	return 0;
}
