#include "guest/access/x86_64/return_table.h"

#include "shared/base/compiler.h"
#include "shared/system/kernel.h"

#include <sys/param.h>

enum {
	TABLE_BYTES = RETURN_SLOTS * sizeof(uint64_t)
};

_Atomic uint64_t *return_table;

static bool is_in_use;

/* Its slots are used at random, so one huge page costs less than the faults on small ones. */
bool return_table_start(void)
{
	uintptr_t start = (uintptr_t)code_cache_map_table(TABLE_BYTES + HUGE_PAGE_BYTES, true);

	if (!start)
		return false;
	return_table = (_Atomic uint64_t *)ROUND_UP(start, HUGE_PAGE_BYTES);
	kernel_call(SYS_madvise, start, TABLE_BYTES + HUGE_PAGE_BYTES, MADV_HUGEPAGE);
	return true;
}

static uintptr_t address_in(size_t slot)
{
	return (uintptr_t)(uint32_t)return_table[slot] << RETURN_TAG_SHIFT |
	       slot % (1 << RETURN_TAG_SHIFT);
}

bool return_table_add(uintptr_t pc, const uint8_t *code, bool may_displace)
{
	intptr_t distance = (intptr_t)((uintptr_t)code - pc);
	size_t slot = pc % RETURN_SLOTS;
	bool is_kept = !may_displace && return_table[slot] && address_in(slot) != pc;

	if (is_kept || distance != (int32_t)distance || pc >> RETURN_TAG_SHIFT > UINT32_MAX)
		return false;
	is_in_use = true;
	atomic_store_explicit(&return_table[slot],
	                      (uint64_t)distance << 32 | pc >> RETURN_TAG_SHIFT,
	                      memory_order_release);
	return true;
}

void return_table_remove_range(struct range range)
{
	size_t count = is_in_use ? MIN(range.end - range.start, (size_t)RETURN_SLOTS) : 0;

	for (uintptr_t pc = range.start; count--; pc++)
		if (return_table[pc % RETURN_SLOTS] &&
		    range_holds(range, address_in(pc % RETURN_SLOTS)))
			return_table[pc % RETURN_SLOTS] = 0;
}
