#include "runtime/mapping_calls.h"

#include "base/slow_lock.h"
#include "runtime/dynamic.h"
#include "runtime/next.h"
#include "runtime/runtime.h"

#include <dlfcn.h>

static void *(*next_mmap)(void *, size_t, int, int, int, off_t);
static PAGE_ARRAY(struct range) allocator_mappings;

bool mapping_calls_first_allocators(struct range range, struct range *found)
{
	*found = (struct range){ range.end, range.end };
	for (size_t i = 0; i < allocator_mappings.count; i++)
		range_take_if_lower(found, allocator_mappings.items[i], range);
	return found->start < range.end;
}

/* What is mapped anew is no longer whoever's it was. */
static void forget(struct range fresh)
{
	for (size_t i = allocator_mappings.count; i--;) {
		struct range old = allocator_mappings.items[i];

		if (old.end <= fresh.start || old.start >= fresh.end)
			continue;
		allocator_mappings.items[i] = allocator_mappings.items[--allocator_mappings.count];
		if (old.start < fresh.start)
			(void)page_array_push(&allocator_mappings,
			                      (struct range){ old.start, fresh.start });
		if (old.end > fresh.end)
			(void)page_array_push(&allocator_mappings,
			                      (struct range){ fresh.end, old.end });
	}
}

static void note_mapping(struct range fresh, const void *caller)
{
	slow_lock();
	forget(fresh);
	if (dynamic_module_of(caller) == next_allocator.module)
		(void)page_array_push(&allocator_mappings, fresh);
	slow_unlock();
}

void mapping_calls_start(void)
{
	FIND_NEXT(next_mmap, "mmap");
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	runtime_start();
	char *start = next_mmap(address, size, protection, flags, fd, offset);

	if (start != MAP_FAILED && runtime.is_active && !runtime.is_debug &&
	    !next_allocator.is_glibc)
		note_mapping((struct range){ (uintptr_t)start, (uintptr_t)start + size },
		             __builtin_return_address(0));
	return start;
}

EXPORTED void *mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset)
	__attribute__((alias("mmap")));
