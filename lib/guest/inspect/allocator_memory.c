#include "guest/inspect/allocator_memory.h"

#include "guest/core/settings.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/next.h"
#include "shared/system/slow_lock.h"

#include <sys/param.h>
#include <unistd.h>

static PAGE_ARRAY(struct range) allocator_mappings;
static PAGE_ARRAY(struct range) program_breaks; /* in address order */

bool allocator_memory_first(struct range range, struct range *found)
{
	invariant(slow_lock_is_held());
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

void allocator_memory_note_mapping(const void *start, size_t size, const void *caller)
{
	struct range fresh = { (uintptr_t)start, (uintptr_t)start + size };

	if (!settings.is_active || settings.is_debug || next_allocator.is_glibc)
		return;
	slow_lock();
	forget(fresh);
	if (caller && dynamic_module_of(caller) == next_allocator.module)
		(void)page_array_push(&allocator_mappings, fresh);
	slow_unlock();
}

const struct range *allocator_memory_program_breaks(size_t *count)
{
	invariant(slow_lock_is_held());
	*count = program_breaks.count;
	return program_breaks.items;
}

/* glibc's malloc moves the break by an inner name, and never comes here. */
void allocator_memory_note_break(uintptr_t before, uintptr_t after, const void *caller)
{

	if (!settings.is_active || settings.is_debug || after == before ||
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
