/* The original instructions of one fragment. */
#pragma once

#include "guest/access/code_cache.h"
#include "guest/access/code_regions.h"
#include "guest/access/x86_64/instruction.h"

struct source {
	struct code_region region;
	uintptr_t pc, end;
	size_t count;
	struct instruction instructions[MAX_FRAGMENT_INSTRUCTIONS];
	/* Read once, so that what is copied is what was decoded, even if another thread changes it.
	 */
	uint8_t bytes[MAX_FRAGMENT_SOURCE + LONGEST_INSTRUCTION];
};

/*
 * Decodes from `pc` up to the first instruction that does not go on to the next, and not past
 * `limit`. It also ends before one that cannot be copied. Accesses that need no test are dropped.
 */
void source_read(struct source *source, const struct code_region *region, uintptr_t pc,
                 uintptr_t limit);

static inline const uint8_t *source_bytes(const struct source *source,
                                          const struct instruction *instruction)
{
	return source->bytes + (instruction->pc - source->pc);
}

/* Decodes an instruction outside the fragment, if it lies in the same code that cannot change. */
bool source_look_at(const struct source *source, uintptr_t pc, struct instruction *instruction);

/* If the source is an entry of the PLT that has yet to be bound: where it leads for now. Else 0. */
uintptr_t source_unbound_target(const struct source *source);

/*
 * Speculative load hardening compares the address that a call has returned to with the one that was
 * meant. A return leaves that of the copy there.
 */
bool source_reads_popped_address(const struct source *source);
