/*
 * Remembers what the decoder has said of each form of instruction: all its bytes up to the first
 * displacement or constant. A program has a few thousand forms, and decoding is the slowest step.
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

bool form_cache_start(void);
/* `bytes` must be readable for the longest instruction. */
bool form_cache_find(const uint8_t *bytes, uintptr_t pc, struct instruction *instruction);
void form_cache_add(const uint8_t *bytes, struct instruction_form form,
                    const struct instruction *instruction);
