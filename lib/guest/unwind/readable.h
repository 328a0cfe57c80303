/* Keeps a walk that bad unwind tables have misled from reading memory that is not there. */
#pragma once

#include "shared/base/compiler.h"
#include "shared/system/pages.h"

/* Widens or moves `known` so that it holds the word at `address`. False if that is unreadable. */
bool readable_extend(struct range *known, uintptr_t address);

static ALWAYS_INLINE bool is_readable(struct range *known, uintptr_t address)
{
	return likely(address >= known->start && address < known->end && address % 8 == 0) ||
	       readable_extend(known, address);
}
