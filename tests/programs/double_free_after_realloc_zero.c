/*
 * The null result of realloc to size zero is taken for a failure, so the released block is freed
 * again.
 */
#include <stdlib.h>

static volatile size_t count;

int main(void)
{
	void *volatile items = malloc(64); /* SITE */
	void *resized = realloc(items, count * 8);

	free(resized ? resized : items);
	return 0;
}
