/*
 * Calls, returns and indirect jumps. The stack always holds the program's own return addresses, so
 * that exceptions, longjmp and backtrace() work as ever. Each indirect branch therefore looks its
 * target up, in a routine that the arena's fragments share.
 *
 * A call pushes the original return address and then makes a real call, so that the processor
 * still predicts the return. The callee's landing moves that second address to the return cache.
 */
#pragma once

#include "guest/access/x86_64/emitter.h"

/* Gives the arena its routines, unless it has them. */
void indirect_prepare_arena(struct arena *arena);

void emit_push_return_address(struct emitter *emitter, uintptr_t address);
/* These three follow a position in which the program is intact. */
void emit_return(struct emitter *emitter, const struct instruction *instruction,
                 bool flags_are_live);
void emit_indirect_call(struct emitter *emitter, const struct instruction *instruction);
void emit_indirect_jump(struct emitter *emitter, const struct instruction *instruction);

/* Puts the stack pointer back after a branch of that kind. */
void emit_landing(struct emitter *emitter, enum entry_kind kind, bool flags_are_live);
