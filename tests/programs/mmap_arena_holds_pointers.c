/* An interpreter-style arena obtained from mmap holds the only pointers to ten live blocks. */
#include "scrub.h"

#include <stdlib.h>
#include <sys/mman.h>

static void **arena;

__attribute__((noinline)) static void populate(void)
{
	for (int i = 0; i < 10; i++)
		arena[i * 1000] = malloc(50);
}

int main(void)
{
	arena = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (arena == MAP_FAILED)
		return 2;
	populate();
	scrub();
	return 0;
}
