/*
 * Calls, returns and indirect jumps. The stack always holds the program's own return addresses, so
 * that exceptions, longjmp and backtrace() work as ever. Each indirect branch therefore looks its
 * target up: in a direct table, or else by a search that the arena's fragments share.
 *
 * A call pushes the original return address and then makes a real call, so that the processor
 * still predicts the return. The callee's landing drops that second address, and the return finds
 * it again by the first.
 */
#pragma once

#include "guest/access/x86_64/emitter.h"

/* Gives the arena its routines, unless it has those for the lookup table's present width. */
void indirect_prepare_arena(struct arena *arena);

void emit_push_return_address(struct emitter *emitter, uintptr_t address);
/* These three follow a position in which the program is intact. */
void emit_return(struct emitter *emitter, const struct instruction *instruction,
                 bool flags_are_live);
void emit_indirect_call(struct emitter *emitter, const struct instruction *instruction);
void emit_indirect_jump(struct emitter *emitter, const struct instruction *instruction);

/* Puts the stack pointer back after a branch of that kind. */
void emit_landing(struct emitter *emitter, enum entry_kind kind);
/* Once its fragment is whole: a call there returns to `pc`, and the copy goes on at `code`. */
void indirect_expect_return(uintptr_t pc, const uint8_t *code);
