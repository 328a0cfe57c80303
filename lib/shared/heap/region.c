#include "shared/heap/region.h"

#include "shared/base/compiler.h"
#include "shared/base/invariant.h"
#include "shared/system/kernel.h"
#include "shared/system/pages.h"
#include "shared/system/slow_lock.h"

#include <sys/param.h>

enum {
	FIRST_REGION_BYTES = 4 << 20,
	REGION_BYTES = 16 << 20,
	ANNOUNCED_AHEAD = HUGE_PAGE_BYTES,
	/* The last page that is announced is never used, which a small heap cannot make up for. */
	FIRST_UNANNOUNCED_BYTES = 4 * HUGE_PAGE_BYTES
};

/* What is left of a mapping. */
struct region {
	char *next, *end;
	char *announced; /* the end of the pages that the listener has been told of */
};

_Atomic bool region_may_use_huge_pages = true;
void (*region_growth_listener)(const void *page);

static struct region regions[USE_SPARSE + 1], metadata;
static bool blocks_are_on_huge_pages;

static char *map_aligned(size_t size, size_t alignment, char **mapping, size_t *mapping_size)
{
	*mapping_size = size + alignment + UNIT_BYTES;
	*mapping = kernel_map(*mapping_size, PROT_READ | PROT_WRITE);
	return *mapping ? (char *)ROUND_UP((uintptr_t)*mapping + 1, alignment) : NULL;
}

char *map_units(size_t size, char **mapping, size_t *mapping_size)
{
	return map_aligned(size, UNIT_BYTES, mapping, mapping_size);
}

static bool has_room(const struct region *region, size_t size)
{
	return (size_t)(region->end - region->next) >= size;
}

static char *take(struct region *region, size_t size)
{
	region->next += size;
	for (; region->announced < MIN(region->next + ANNOUNCED_AHEAD, region->end);
	     region->announced += HUGE_PAGE_BYTES)
		if (region_growth_listener)
			region_growth_listener(region->announced);
	return region->next - size;
}

/* Its first page is needed at once, and so is not announced. */
static struct region huge_region(char *start, size_t size, bool is_first)
{
	return (struct region){ start, start + size,
		                start + (is_first ? MIN(size, (size_t)FIRST_UNANNOUNCED_BYTES)
		                                  : HUGE_PAGE_BYTES) };
}

/* A heap that outgrows its first region gets huge pages, and so far fewer faults. */
static bool map_region(enum region_use use, size_t wanted)
{
	struct region *region = &regions[use];
	bool is_first = use == USE_DENSE && !region->next && wanted <= FIRST_REGION_BYTES;
	bool is_huge = use == USE_DENSE && !is_first && region_may_use_huge_pages;
	size_t size = is_first ? FIRST_REGION_BYTES : REGION_BYTES;
	char *mapping;
	size_t mapping_size;
	char *start =
		map_aligned(size, is_huge ? HUGE_PAGE_BYTES : UNIT_BYTES, &mapping, &mapping_size);

	if (!start)
		return false;
	/* Some systems give huge pages to whoever does not decline them. */
	if (!is_first)
		kernel_call(SYS_madvise, mapping, mapping_size,
		            is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	if (region->next < region->end)
		kernel_call(SYS_munmap, region->next, region->end - region->next);
	*region = is_huge ? huge_region(start, size, !blocks_are_on_huge_pages)
	                  : (struct region){ start, start + size, start + size };
	blocks_are_on_huge_pages |= is_huge;
	return true;
}

char *region_carve(size_t size, enum region_use use)
{
	invariant(slow_lock_is_held() && size <= REGION_BYTES);
	return has_room(&regions[use], size) || map_region(use, size) ? take(&regions[use], size)
	                                                              : NULL;
}

static bool map_metadata(void)
{
	static size_t mapped;
	size_t size = ROUND_UP(mapped / 4 + FIRST_REGION_BYTES, HUGE_PAGE_BYTES);
	char *mapping = pages_map_dense(size + HUGE_PAGE_BYTES);

	if (!mapping)
		return false;
	metadata =
		huge_region((char *)ROUND_UP((uintptr_t)mapping, HUGE_PAGE_BYTES), size, !mapped);
	mapped += size;
	return true;
}

void *region_keep_metadata(size_t size)
{
	size = ROUND_UP(size, CACHE_LINE);
	slow_lock();
	void *memory = blocks_are_on_huge_pages && (has_room(&metadata, size) || map_metadata())
	                       ? take(&metadata, size)
	                       : pages_keep(size);

	slow_unlock();
	return memory;
}
