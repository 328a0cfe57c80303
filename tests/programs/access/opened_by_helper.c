/* A library of the user's, for a program of the system's to open. */
#define HAS_OWN_MAIN
#include "excess.h"

__attribute__((constructor)) static void construct(void)
{
	READ_AT_EDGE(); /* finds overflow */
}

int entry(void)
{
	READ_AT_EDGE(); /* finds overflow */
	return 0;
}
