/* A library with only the four functions that a replacement needs. It never reuses memory. */
#include <string.h>
#include <sys/mman.h>

void *malloc(size_t size)
{
	size_t *header =
		mmap(NULL, size + 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (header == MAP_FAILED)
		return NULL;
	header[0] = size;
	return header + 2;
}

void free(void *block)
{
}

void *calloc(size_t count, size_t size)
{
	return malloc(count * size);
}

void *realloc(void *block, size_t size)
{
	size_t old = block ? ((size_t *)block)[-2] : 0;
	void *fresh = malloc(size);

	return fresh && block ? memcpy(fresh, block, old < size ? old : size) : fresh;
}
