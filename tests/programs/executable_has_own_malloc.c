/*
 * The executable defines malloc itself, as when an allocator is linked in statically, and leaks
 * from it.
 */
#include "scrub.h"

#include <stdlib.h>
#include <string.h>

#define ENTRY __attribute__((noipa, no_sanitize_address))

static _Alignas(16) char pool[1 << 23];
static size_t used;

ENTRY void *malloc(size_t n)
{
	size_t total = (n + 31) & ~(size_t)15;
	size_t at;

	if (n > sizeof pool)
		return NULL;
	at = __atomic_fetch_add(&used, total, __ATOMIC_RELAXED);
	if (at + total > sizeof pool)
		return NULL;
	*(size_t *)(pool + at) = n;
	return pool + at + 16;
}

ENTRY void free(void *p)
{
	(void)p;
}

ENTRY void *calloc(size_t count, size_t size)
{
	size_t n;

	return __builtin_mul_overflow(count, size, &n) ? NULL : malloc(n);
}

ENTRY void *realloc(void *p, size_t n)
{
	size_t old = p ? ((size_t *)p)[-2] : 0;
	void *fresh = malloc(n);

	return fresh && p ? memcpy(fresh, p, old < n ? old : n) : fresh;
}

__attribute__((noinline)) static void leak(void)
{
	memset(malloc(80), 'o', 80); /* SITE */
}

int main(void)
{
	leak();
	scrub();
	return 0;
}
