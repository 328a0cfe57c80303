/*
 * Trimming an empty string writes one byte before a block that stays reachable and is never
 * freed.
 */
#include <stdlib.h>
#include <string.h>

static char *volatile line;

int main(void)
{
	line = calloc(1, 30); /* SITE */
	line[(long)strlen(line) - 1] = '\0';
	return 0;
}
