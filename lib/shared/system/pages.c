#include "shared/system/pages.h"

#include "shared/base/compiler.h"
#include "shared/system/kernel.h"
#include "shared/system/slow_lock.h"

#include <string.h>
#include <sys/param.h>

enum {
	MAX_MAPPINGS = 16384,
	SMALLEST_ARENA = 1 << 20
};

static struct range mappings[MAX_MAPPINGS + 1]; /* highest first, as the kernel hands them out */
static size_t mapping_count;
static struct range arenas[2];
static size_t kept_bytes;

/* How many mappings end above the address. */
static size_t count_above(uintptr_t address)
{
	size_t low = 0;

	for (size_t high = mapping_count; low < high;) {
		size_t middle = (low + high) / 2;

		if (mappings[middle].end > address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct range *pages_table(void)
{
	return mappings;
}

bool pages_next(uintptr_t address, struct range *found)
{
	size_t count = count_above(address);

	invariant(slow_lock_is_held());
	if (count)
		*found = mappings[count - 1];
	return count;
}

static void *map_fenced(size_t size)
{
	size_t total = size + 2 * (size_t)PAGE_BYTES;
	char *fence = mapping_count < MAX_MAPPINGS ? kernel_map(total, PROT_NONE) : NULL;

	invariant(slow_lock_is_held());
	if (!fence)
		return NULL;
	char *memory = fence + PAGE_BYTES;

	if (kernel_call(SYS_mprotect, memory, size, PROT_READ | PROT_WRITE) < 0) {
		kernel_call(SYS_munmap, fence, total);
		return NULL;
	}
	struct range *place = &mappings[count_above((uintptr_t)memory)];

	memmove(place + 1, place, (size_t)(mappings + mapping_count++ - place) * sizeof *place);
	*place = (struct range){ (uintptr_t)memory, (uintptr_t)memory + size };
	return memory;
}

void *pages_map(size_t size)
{
	slow_lock();
	void *memory = map_fenced(ROUND_UP(size, PAGE_BYTES));

	slow_unlock();
	return memory;
}

void *pages_map_dense(size_t size)
{
	void *memory = pages_map(size);

	if (memory && size > HUGE_PAGE_BYTES)
		kernel_call(SYS_madvise, memory, size, MADV_HUGEPAGE);
	return memory;
}

void pages_populate(void *memory, size_t size)
{
	kernel_call(SYS_madvise, memory, size, KERNEL_MADV_POPULATE_WRITE);
}

void pages_unmap(void *memory)
{
	if (!memory)
		return;
	slow_lock();
	struct range *place = &mappings[count_above((uintptr_t)memory) - 1];

	kernel_call(SYS_munmap, place->start - PAGE_BYTES,
	            place->end - place->start + 2 * (size_t)PAGE_BYTES);
	memmove(place, place + 1, (size_t)(mappings + mapping_count-- - place) * sizeof *place);
	slow_unlock();
}

void *pages_resize(void *memory, size_t size)
{
	struct range old;

	slow_lock();
	void *resized = pages_map(size);

	if (resized && memory && pages_next((uintptr_t)memory, &old)) {
		memcpy(resized, memory, MIN(size, old.end - old.start));
		pages_unmap(memory);
	}
	slow_unlock();
	return resized;
}

/* Small things have an arena of their own, where they lie close together. */
static uintptr_t carve(size_t size)
{
	struct range *arena = &arenas[size >= PAGE_BYTES];
	size_t alignment = size >= PAGE_BYTES ? PAGE_BYTES : CACHE_LINE;
	uintptr_t start = ROUND_UP(arena->start, alignment);

	invariant(slow_lock_is_held());
	if (start + size > arena->end) {
		size_t arena_size = size + MAX(kept_bytes / 8, (size_t)SMALLEST_ARENA);

		start = (uintptr_t)pages_map(arena_size);
		if (!start)
			return 0;
		arena->end = start + arena_size;
	}
	arena->start = start + size;
	kept_bytes += size;
	return start;
}

void *pages_keep(size_t size)
{
	slow_lock();
	uintptr_t memory = carve(size);

	slow_unlock();
	return (void *)memory;
}

bool page_array_grow(void *items, size_t *capacity, size_t item_size)
{
	size_t count = MAX(2 * *capacity, 8 * (size_t)PAGE_BYTES / item_size);
	void *memory;

	memcpy(&memory, items, sizeof memory);
	memory = pages_resize(memory, count * item_size);
	if (!memory)
		return false;
	memcpy(items, &memory, sizeof memory);
	*capacity = count;
	return true;
}
