#include "guest/inspect/allocator_memory.h"

#include "guest/core/process.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/next.h"
#include "shared/system/slow_lock.h"

#include <dlfcn.h>
#include <sys/param.h>
#include <unistd.h>

static void *(*next_mmap)(void *, size_t, int, int, int, off_t);
static int (*next_munmap)(void *, size_t);
static void *(*next_sbrk)(intptr_t);
static int (*next_brk)(void *);
static PAGE_ARRAY(struct range) allocator_mappings;
static PAGE_ARRAY(struct range) program_breaks; /* in address order */

bool allocator_memory_first(struct range range, struct range *found)
{
	*found = (struct range){ range.end, range.end };
	for (size_t i = 0; i < allocator_mappings.count; i++)
		range_take_if_lower(found, allocator_mappings.items[i], range);
	return found->start < range.end;
}

/* What is unmapped or mapped anew is no longer whoever's it was. */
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
	if (caller && dynamic_module_of(caller) == next_allocator.module)
		(void)page_array_push(&allocator_mappings, fresh);
	slow_unlock();
}

void mapping_calls_start(void)
{
	FIND_NEXT(next_mmap, "mmap");
	FIND_NEXT(next_munmap, "munmap");
	FIND_NEXT(next_sbrk, "sbrk");
	FIND_NEXT(next_brk, "brk");
}

static bool tracks_mappings(void)
{
	return runtime.is_active && !runtime.is_debug && !next_allocator.is_glibc;
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	runtime_start();
	char *start = next_mmap(address, size, protection, flags, fd, offset);

	if (start != MAP_FAILED && tracks_mappings())
		note_mapping((struct range){ (uintptr_t)start, (uintptr_t)start + size },
		             __builtin_return_address(0));
	return start;
}

EXPORTED void *mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset)
	__attribute__((alias("mmap")));

/* libc may map a stack or a library there next, unseen. */
EXPORTED int munmap(void *address, size_t size)
{
	runtime_start();
	if (tracks_mappings())
		note_mapping((struct range){ (uintptr_t)address, (uintptr_t)address + size }, NULL);
	return next_munmap(address, size);
}

const struct range *allocator_memory_program_breaks(size_t *count)
{
	*count = program_breaks.count;
	return program_breaks.items;
}

/* glibc's malloc moves the break by an inner name, and never comes here. */
static void note_break(uintptr_t before, const void *caller)
{
	uintptr_t after = (uintptr_t)next_sbrk(0);

	if (!runtime.is_active || runtime.is_debug || after == before ||
	    dynamic_module_of(caller) == next_allocator.module)
		return;
	slow_lock();
	while (program_breaks.count &&
	       program_breaks.items[program_breaks.count - 1].start >= after)
		program_breaks.count--;
	struct range *last =
		program_breaks.count ? &program_breaks.items[program_breaks.count - 1] : NULL;

	if (last && last->end >= MIN(before, after))
		last->end = after;
	else if (after > before)
		(void)page_array_push(&program_breaks, (struct range){ before, after });
	slow_unlock();
}

EXPORTED void *sbrk(intptr_t increment)
{
	runtime_start();
	void *before = next_sbrk(increment);

	if (before != (void *)-1)
		note_break((uintptr_t)before, __builtin_return_address(0));
	return before;
}

EXPORTED int brk(void *end)
{
	runtime_start();
	void *before = next_sbrk(0);
	int result = next_brk(end);

	note_break((uintptr_t)before, __builtin_return_address(0));
	return result;
}
