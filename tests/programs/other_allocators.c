/* Mixes an allocator's own entry points with malloc and free, and loses one block. */
#include "situation.h"

#include <malloc.h>
#include <stdint.h>

#define WEAK __attribute__((weak))

WEAK void *mallocx(size_t size, int flags);
WEAK void *rallocx(void *block, size_t size, int flags);
WEAK size_t xallocx(void *block, size_t size, size_t extra, int flags);
WEAK size_t sallocx(const void *block, int flags);
WEAK void sdallocx(void *block, size_t size, int flags);
WEAK void *mi_malloc(size_t size);
WEAK void *mi_realloc(void *block, size_t size);
WEAK size_t mi_usable_size(const void *block);
WEAK void mi_free(void *block);
WEAK void *mi_heap_new(void);
WEAK void *mi_heap_malloc(void *heap, size_t size);
WEAK void *tc_malloc(size_t size);
WEAK void *tc_realloc(void *block, size_t size);
WEAK void tc_free(void *block);

enum {
	ALIGN_TO_256 = 8,
	ZEROED = 0x40
};

static void **volatile kept;

static void plain(void)
{
	printf("%d %d %d\n", !mallocx, !mi_malloc, !tc_malloc);
	for (size_t size = 100; size < 5000000; size *= 3)
		free(reallocarray(realloc(malloc(size), 2 * size), 3, size));
	char *path = realloc(realpath(".", NULL), 5000);

	CHECK(*path == '/');
	free(path);
	kept = calloc(1, 64);
	*kept = strdup("kept");
	strdup("thirty-nine letters and a NUL are lost."); /* SITE */
}

static void jemalloc(void)
{
	char *block = rallocx(calloc(1, 100), 3000, ALIGN_TO_256 | ZEROED);

	CHECK((uintptr_t)block % 256 == 0 && !block[2999] && sallocx(block, 0) >= 3000);
	memset(block, 1, xallocx(block, 3050, 0, 0));
	free(block);
	sdallocx(malloc(100), 100, 0);
	free(mallocx(100, 0));
	kept = mallocx(64, ZEROED);
	CHECK(!kept[7]);
	*kept = malloc(24);
	memset(mallocx(40, 0), 'j', 40); /* SITE */
}

static void mimalloc(void)
{
	void *block = mi_realloc(malloc(100), 3000);

	CHECK(mi_usable_size(block) >= 3000);
	free(block);
	mi_free(malloc(100));
	kept = mi_malloc(64);
	*kept = malloc(24);
	memset(mi_malloc(40), 'm', 40); /* SITE */
}

#ifdef OWN_HEAP
/* Nothing is lost here. */
static void mimalloc_heap(void)
{
	void *heap = mi_heap_new();

	free(realloc(mi_heap_malloc(heap, 100), 200));
	kept = mi_heap_malloc(heap, 64);
	*kept = malloc(24);
}
#else
#define mimalloc_heap abort
#endif

static void tcmalloc(void)
{
	free(tc_realloc(malloc(100), 3000));
	tc_free(malloc(100));
	kept = tc_malloc(64);
	*kept = malloc(24);
	memset(tc_malloc(40), 't', 40); /* SITE */
}

SITUATIONS(SITUATION(plain), SITUATION(jemalloc), SITUATION(mimalloc), SITUATION(mimalloc_heap),
           SITUATION(tcmalloc))
