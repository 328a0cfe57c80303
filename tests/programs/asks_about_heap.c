/* Correct programs that ask their allocator questions, or otherwise lean on how it behaves. */
#include "situation.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#define WEAK __attribute__((weak))

WEAK size_t nallocx(size_t size, int flags);
WEAK size_t mi_good_size(size_t size);
WEAK bool mi_is_in_heap_region(const void *block);
WEAK size_t MallocExtension_GetAllocatedSize(const void *block);
WEAK int MallocExtension_GetOwnership(const void *block);

static void good_sizes(void)
{
	for (size_t size = 1; size < 100000; size = size * 3 + 1) {
		size_t good = nallocx ? nallocx(size, 0) : mi_good_size(size);
		char *block = memset(malloc(size), 1, good);

		CHECK(good >= size);
		CHECK(!mi_is_in_heap_region || mi_is_in_heap_region(block));
		if (MallocExtension_GetOwnership) {
			CHECK(MallocExtension_GetOwnership(block) == 1);
			memset(block, 2, MallocExtension_GetAllocatedSize(block));
		}
		free(block);
	}
}

static size_t in_use(void)
{
#if __GLIBC_PREREQ(2, 33)
	struct mallinfo2 info = mallinfo2();
#else
	struct mallinfo info = mallinfo();
#endif

	return info.uordblks + info.hblkhd;
}

static void statistics(void)
{
	for (size_t size = 2000; size < 50000000; size *= 10) {
		size_t before = in_use();
		void *block = malloc(size);
		size_t during = in_use();

		free(block);
		CHECK(during >= before + size && in_use() + size <= during);
	}
}

static void frees_protected(void)
{
	size_t page = (size_t)getpagesize();

	for (size_t size = 3 * page; size < 50000000; size *= 4) {
		char *block = malloc(size);

		CHECK(mprotect(block + (-(uintptr_t)block % page), page, PROT_NONE) == 0);
		free(block);
	}
}

static void behind_shim(void)
{
	CHECK(!malloc(4321));
	free(realloc(strdup("passed on"), 100));
	leak(); /* SITE */
}

static int leaks_are_off;

int __lsan_is_turned_off(void)
{
	return leaks_are_off;
}

static void turns_leaks_off(void)
{
	leak();
	leaks_are_off = 1;
}

SITUATIONS(SITUATION(good_sizes), SITUATION(statistics), SITUATION(frees_protected),
           SITUATION(behind_shim), SITUATION(turns_leaks_off))
