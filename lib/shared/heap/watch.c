#include "shared/heap/watch.h"

#include "shared/heap/damage.h"
#include "shared/system/kernel.h"
#include "shared/system/slow_lock.h"

static bool (*watch_permitted)(struct range pages);

static struct span *_Atomic watched;
static struct extent extent;
static unsigned openings;

static void protect_pages(const char *start, const char *end, int protection)
{
	uintptr_t first = ROUND_DOWN((uintptr_t)start, PAGE_BYTES);

	if (start < end)
		kernel_call(SYS_mprotect, first, (uintptr_t)end - first, protection);
}

static void protect_guards(int protection)
{
	protect_pages(extent.front, extent.start, protection);
	protect_pages(extent.end, extent.rear_end, protection);
}

void watch_start(bool (*permit)(struct range pages))
{
	watch_permitted = permit;
}

void watch_begin(struct span *span)
{
	extent = extent_of(span, 1);
	if (!watch_permitted ||
	    !watch_permitted((struct range){ (uintptr_t)extent.front, (uintptr_t)extent.rear_end }))
		return;
	watched = span;
	protect_guards(PROT_READ);
}

bool watch_end(const struct span *span)
{
	if (span != watched)
		return false;
	watch_open();
	watched = NULL;
	return true;
}

bool watch_holds(const void *address)
{
	const char *byte = address;

	return watched && byte >= extent.front && byte < extent.rear_end;
}

bool watch_protects(const void *address)
{
	char *page = (char *)ROUND_DOWN((uintptr_t)address, PAGE_BYTES);

	return watch_holds(address) && (page < extent.start || page + PAGE_BYTES > extent.end);
}

void watch_open(void)
{
	slow_lock();
	if (openings++ == 0 && watched)
		protect_guards(PROT_READ | PROT_WRITE);
	slow_unlock();
}

void watch_close(void)
{
	slow_lock();
	if (--openings == 0 && watched)
		protect_guards(PROT_READ);
	slow_unlock();
}

static bool has_changed(char *start, char *end, uint8_t side, struct range range)
{
	const struct span *span = watched;

	return span && !(span->headers[1].reported_parts & side) &&
	       first_byte_not((char *)MAX((uintptr_t)start, range.start),
	                      (char *)MIN((uintptr_t)end, range.end), GUARD_BYTE);
}

bool watch_is_damaged(struct range range)
{
	return has_changed(extent.front, extent.start, PART_FRONT, range) ||
	       has_changed(extent.end, extent.rear_end, PART_REAR, range);
}

void watch_blame(uint32_t stack)
{
	struct span *span = watched;

	if (span)
		damage_check(span, 1, MOMENT_ACCESS, stack, CALL_FREE);
}
