/* Holds a range of bytes against the heap. These keep all but the general registers. */
#pragma once

#include "guest/access/overwritten_marks.h"
#include "shared/heap/bounds.h"

/* `site` is the access's, for the unwinder. Does nothing inside the runtime. */
void range_report(const struct instruction_site *site, uintptr_t address, size_t size,
                  bool is_write);

/*
 * An aligned load cannot fault if any of its bytes can be read, so compilers and hand-written scans
 * let one reach out of a block, and ignore what it finds there. Valgrind allows that too.
 */
bool range_is_partial_load(uintptr_t address, size_t size);

static ALWAYS_INLINE bool range_is_valid(uintptr_t address, size_t size)
{
	return likely(size <= heap_valid_bytes(address));
}

static ALWAYS_INLINE bool is_on_one_page(uintptr_t address, size_t size)
{
	return size <= SMALLEST_PAGE_BYTES - address % SMALLEST_PAGE_BYTES;
}

static ALWAYS_INLINE bool is_mark(uintptr_t address)
{
	static_assert((FREED_BYTE | 0x20) == GUARD_BYTE, "one comparison finds both");
	return (*(const volatile uint8_t *)address | 0x20) == GUARD_BYTE;
}

/*
 * For bytes that are about to be touched anyway. At least 16 marks lie between two blocks, so a few
 * bytes of a short range can show it to be valid, which spares a cache miss on the block's header.
 */
static ALWAYS_INLINE bool range_is_clearly_valid(uintptr_t address, size_t size)
{
	const size_t longest = 32;

	if (!span_of((const void *)address))
		return true;
	return size - 1 < longest && !overwritten_filter && !is_mark(address) &&
	       !is_mark(address + size / 2) && !is_mark(address + size - 1);
}

static ALWAYS_INLINE bool is_in_run_of_marks(uintptr_t address)
{
	return is_mark(address) & (is_mark(address - 1) | is_mark(address + 1));
}

/*
 * For an operand of which a test has just read one end. The heap's marks lie in runs, so one that
 * stands alone is the program's data.
 */
static ALWAYS_INLINE bool operand_is_clearly_valid(uintptr_t address, size_t size)
{
	return !span_of((const void *)address) ||
	       (is_on_one_page(address - 1, size + 2) && !overwritten_filter &&
	        !is_in_run_of_marks(address) && !is_in_run_of_marks(address + size - 1));
}

static ALWAYS_INLINE void range_check(const struct instruction_site *site, uintptr_t address,
                                      size_t size, bool is_write)
{
	if (!range_is_valid(address, size))
		range_report(site, address, size, is_write);
}
