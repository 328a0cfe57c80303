#include "guest/access/range_check.h"

#include "guest/access/gate.h"
#include "guest/access/translator.h"
#include "guest/core/stray_access.h"
#include "guest/core/thread.h"

enum {
	SMALLEST_WORD = 4,
	BLOCK_ALIGNMENT = 1 << MIN_ALIGNMENT_LOG2
};

struct stray_range {
	const struct instruction_site *site;
	uintptr_t address;
	size_t size;
	bool is_write;
};

static void report(void *argument)
{
	const struct stray_range *stray = argument;

	stray_access_report(*stray->site, stray->address, stray->size, stray->is_write);
}

void range_report(const struct instruction_site *site, uintptr_t address, size_t size,
                  bool is_write)
{
	size_t valid = heap_valid_bytes(address);

	/* The runtime, and libc on its behalf, look at guards on purpose. */
	if (valid >= size || (own_thread && !idle_thread))
		return;
	gate_call_keeping_vectors(report, &(struct stray_range){ site, address, size, is_write },
	                          NULL);
	if (is_write)
		translator_note_stray_write(site->frame.pc, address + valid, size - valid);
}

bool range_is_partial_load(uintptr_t address, size_t size)
{
	if (size < SMALLEST_WORD || address % size)
		return false;
	for (size_t offset = 0; offset < size; offset += BLOCK_ALIGNMENT)
		if (heap_valid_bytes(address + offset))
			return true;
	return false;
}
