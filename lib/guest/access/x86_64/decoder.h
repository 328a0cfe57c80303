/* Decodes instructions with Zydis. Only the holder of the translator's lock may call these. */
#pragma once

#include "guest/access/x86_64/instruction.h"

/* Loads the library at `path` where the program cannot see it. False if that fails. */
bool decoder_start(const char *path);

/* Decodes `bytes`, which stand for the code at `pc`. False if they begin with no whole instruction.
 */
bool decode(const uint8_t *bytes, size_t size, uintptr_t pc, struct instruction *instruction);

/*
 * Rewrites, in `bytes`, an instruction with an operand relative to rip, so that the operand is at
 * the address in a register that the instruction does not otherwise use. Gives that register, or
 * NO_REGISTER if the instruction uses the stack pointer, and so cannot be done this way.
 */
enum machine_register decoder_rebase(uint8_t *bytes, const struct instruction *instruction);
