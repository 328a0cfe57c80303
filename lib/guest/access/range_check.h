/* Holds a range of bytes against the heap. These keep all but the general registers. */
#pragma once

#include "shared/heap/bounds.h"

/* `site` is the access's, for the unwinder. Does nothing inside the runtime. */
void range_report(const struct call_site *site, uintptr_t address, size_t size, bool is_write);

static ALWAYS_INLINE bool range_is_valid(uintptr_t address, size_t size)
{
	return likely(size <= heap_valid_bytes(address));
}

static ALWAYS_INLINE void range_check(const struct call_site *site, uintptr_t address, size_t size,
                                      bool is_write)
{
	if (!range_is_valid(address, size))
		range_report(site, address, size, is_write);
}
