/*
 * Blocks from every C allocation entry point are checked for alignment and filled up to
 * malloc_usable_size.
 */
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static int use(void *p, size_t size, size_t align)
{
	int bad = !p || (uintptr_t)p % align || malloc_usable_size(p) < size;

	if (p)
		memset(p, 'u', malloc_usable_size(p));
	free(p);
	return bad;
}

int main(void)
{
	int bad = malloc_usable_size(NULL) != 0;

	for (size_t n = 17; n < 400000; n = n * 3 + 1) {
		void *p = NULL;
		bad |= posix_memalign(&p, 256, n) != 0;
		bad |= use(p, n, 256);
		bad |= use(malloc(n), n, 16);
		bad |= use(calloc(n, 1), n, 16);
		bad |= use(reallocarray(NULL, n, 2), 2 * n, 16);
		bad |= use(realloc(memalign(128, n), n + 9), n + 9, 16);
		bad |= use(memalign(128, n), n, 128);
		bad |= use(aligned_alloc(64, (n + 63) & ~(size_t)63), n, 64);
		bad |= use(valloc(n), n, 4096);
	}
	return bad;
}
