/*
 * Remembers what the decoder has said of each form of instruction: all its bytes up to the first
 * displacement or constant. Decoding is the slowest step of copying, and most forms are the same in
 * every program, so all processes of a run share one cache. A form is written once, before the
 * bucket that leads to it, and so no lock is needed.
 */
#pragma once

#include "guest/access/x86_64/instruction.h"

/* Where a signed number lies in an instruction. Its size is 0 if there is none. */
struct field {
	uint8_t offset, size;
};

struct instruction_form {
	uint8_t opcode_bytes; /* those that make the form */
	struct field displacement, distance;
};

enum {
	FORM_READ_BYTES = LONGEST_INSTRUCTION + sizeof(int32_t)
};

/* `memory` has FORM_CACHE_BYTES, and starts zeroed. */
void form_cache_start(void *memory);
/* `bytes` must be readable for FORM_READ_BYTES. */
bool form_cache_find(const uint8_t *bytes, uintptr_t pc, struct instruction *instruction);
void form_cache_add(const uint8_t *bytes, struct instruction_form form,
                    const struct instruction *instruction);
