#include "guest/unwind/readable.h"

#include "shared/system/kernel.h"

#include <errno.h>

enum {
	/* A bigger gap is taken for a move to another stack. */
	LARGEST_BRIDGED_GAP = 64 << 10
};

static bool bridges(uintptr_t start, uintptr_t end)
{
	if (end - start > LARGEST_BRIDGED_GAP)
		return false;
	while (start < end && kernel_page_is_readable(start))
		start += PAGE_BYTES;
	return start == end;
}

bool readable_extend(struct range *known, uintptr_t address)
{
	uintptr_t page = ROUND_DOWN(address, PAGE_BYTES);

	if (address % 8 || !kernel_page_is_readable(page))
		return false;
	if (page >= known->end && bridges(known->end, page))
		known->end = page + PAGE_BYTES;
	else if (page < known->start && bridges(page + PAGE_BYTES, known->start))
		known->start = page;
	else
		*known = (struct range){ page, page + PAGE_BYTES };
	return true;
}
