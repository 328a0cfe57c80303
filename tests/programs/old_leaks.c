/* An old codebase: 10 and 20 bytes leak in one function, and 30 and 40 behind wrappers. */
#include <stdlib.h>

static void *volatile last;

__attribute__((noinline)) static void *xmalloc(size_t size)
{
	return malloc(size);
}

/* Optimised, this leaves no frame. */
__attribute__((noinline)) static void *make_buffer(size_t size)
{
	return malloc(size);
}

static void load_settings(void)
{
	last = malloc(10);
	/* more settings */
	last = malloc(20);
}

__attribute__((noinline)) static void load_rows(int count)
{
	for (int i = 0; i < count; i++)
		last = xmalloc(30);
	/* more rows */
	last = make_buffer(40);
	last = NULL;
}

int main(int argc, char **argv)
{
	(void)argv;
	load_settings();
	load_rows(argc);
	return 0;
}
