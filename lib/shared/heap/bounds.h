/* The question behind every check of an access. It takes no lock and calls nothing. */
#pragma once

#include "shared/heap/span.h"

/*
 * How many bytes from there on belong to the live block that holds the address: 0 in the rest of
 * the heap's memory, and SIZE_MAX outside it. Nothing that is read here changes while a block is
 * live, so other threads cannot make one of its bytes look invalid.
 */
static ALWAYS_INLINE size_t heap_valid_bytes(uintptr_t address)
{
	const struct span *span = span_of((const void *)address);

	if (!span)
		return SIZE_MAX;
	uint32_t slot = slot_of(span, (const void *)address);

	if (slot - 1 >= span->slot_count || state_of(&span->headers[slot]) != STATE_LIVE)
		return 0;
	const struct header *header = &span->headers[slot];
	size_t offset = address - ROUND_UP((uintptr_t)slot_start(span, slot),
	                                   (uintptr_t)1 << header->is.alignment_log2);
	size_t size = span->size_base - header->slack;

	return offset < size ? size - offset : 0;
}
