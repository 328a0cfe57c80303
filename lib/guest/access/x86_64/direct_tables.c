#include "guest/access/x86_64/direct_tables.h"

#include "shared/base/compiler.h"
#include "shared/system/kernel.h"

#include <sys/param.h>

static_assert((RETURN_SLOTS + JUMP_SLOTS) * sizeof(uint64_t) <= HUGE_PAGE_BYTES, "they share one");

_Atomic uint64_t *return_table;
const uint8_t *_Atomic *jump_table;

static const uint8_t *empty_jump_slot; /* NULL while the tables are not in use */

/* Their slots are used at random, so one huge page costs less than the faults on small ones. */
bool direct_tables_start(void)
{
	const size_t size = 2 * (size_t)HUGE_PAGE_BYTES;
	uintptr_t start = (uintptr_t)code_cache_map_table(size, true);

	if (!start)
		return false;
	return_table = (_Atomic uint64_t *)ROUND_UP(start, HUGE_PAGE_BYTES);
	jump_table = (void *)(return_table + RETURN_SLOTS);
	kernel_call(SYS_madvise, start, size, MADV_HUGEPAGE);
	return true;
}

void direct_tables_prepare(const uint8_t *search)
{
	if (empty_jump_slot)
		return;
	for (size_t slot = 0; slot < RETURN_SLOTS; slot++)
		atomic_store_explicit(&return_table[slot], slot, memory_order_relaxed);
	for (size_t slot = 0; slot < JUMP_SLOTS; slot++)
		atomic_store_explicit(&jump_table[slot], search, memory_order_relaxed);
	/* Last, for a child that another thread forks meanwhile. */
	atomic_thread_fence(memory_order_release);
	empty_jump_slot = search;
}

static uintptr_t return_address_in(size_t slot)
{
	return (return_table[slot] & (uint64_t)UINT32_MAX << RETURN_TAG_SHIFT) |
	       slot % (1 << RETURN_TAG_SHIFT);
}

bool return_table_add(uintptr_t pc, const uint8_t *code, bool may_displace)
{
	intptr_t distance = (intptr_t)((uintptr_t)code - pc);
	uint64_t high_half = (uint64_t)distance << 32;
	size_t slot = pc % RETURN_SLOTS;
	bool is_kept = !may_displace && return_table[slot] != slot && return_address_in(slot) != pc;

	if (is_kept || distance != (int32_t)distance || pc >> RETURN_TAG_SHIFT > UINT32_MAX)
		return false;
	atomic_store_explicit(
		&return_table[slot],
		pc ^ (high_half << RETURN_TAG_SHIFT | high_half >> (64 - RETURN_TAG_SHIFT)),
		memory_order_release);
	return true;
}

void jump_table_add(uintptr_t pc, const uint8_t *landing)
{
	atomic_store_explicit(&jump_table[pc % JUMP_SLOTS], landing, memory_order_release);
}

static uintptr_t target_of(const uint8_t *landing)
{
	return arena_fragment_at(code_cache_arena_at((uintptr_t)landing), (uintptr_t)landing)->pc;
}

void direct_tables_remove_range(struct range range)
{
	size_t count = empty_jump_slot ? MIN(range.end - range.start, (size_t)RETURN_SLOTS) : 0;

	for (uintptr_t pc = range.start; count--; pc++) {
		size_t slot = pc % RETURN_SLOTS;
		const uint8_t *landing = jump_table[pc % JUMP_SLOTS];

		if (range_holds(range, return_address_in(slot)))
			atomic_store_explicit(&return_table[slot], slot, memory_order_relaxed);
		if (landing != empty_jump_slot && range_holds(range, target_of(landing)))
			jump_table[pc % JUMP_SLOTS] = empty_jump_slot;
	}
}
