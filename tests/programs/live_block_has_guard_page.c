/*
 * A reachable block has its first page made inaccessible, and a later page holds the only
 * pointer to another block.
 */
#include "scrub.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void *region;

__attribute__((noinline)) static int set_up(size_t page)
{
	if (posix_memalign(&region, page, 4 * page) != 0)
		return 2;
	*(void **)((char *)region + 2 * page) = malloc(44);
	return mprotect(region, page, PROT_NONE) != 0;
}

int main(void)
{
	int result = set_up((size_t)sysconf(_SC_PAGESIZE));

	scrub();
	return result;
}
