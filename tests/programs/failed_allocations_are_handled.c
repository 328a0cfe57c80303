/*
 * Impossible sizes must fail with ENOMEM rather than wrap around, and a failed realloc must
 * leave its block alive.
 */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static volatile size_t huge = (size_t)1 << 62, almost_max = SIZE_MAX - 8;

int main(void)
{
	char *keep = strdup("still here");
	char *grown;

	errno = 0;
	if (malloc(huge) || errno != ENOMEM)
		return 2;
	if (malloc(almost_max) || calloc(huge, 4))
		return 3;
	grown = realloc(keep, huge);
	if (grown || strcmp(keep, "still here") != 0)
		return 4;
	errno = EDOM;
	free(keep);
	return errno == EDOM ? 0 : 5;
}
