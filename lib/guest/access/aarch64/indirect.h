/*
 * Calls, returns and indirect jumps. x30 always holds the program's own return address, signed or
 * not, so that exceptions, longjmp and backtrace() work as ever. Each indirect branch therefore
 * looks its target up, and goes to a landing, which pops the spill that the search needed.
 */
#pragma once

#include "guest/access/aarch64/emitter.h"

/* An arena with room, which has its routines. NULL without memory. */
struct arena *indirect_prepare_arena(void);

/* To the address in that register. These follow a position in which the program is intact. */
void emit_indirect_jump(struct emitter *emitter, unsigned target, unsigned state);
void emit_indirect_call(struct emitter *emitter, unsigned target);

/* For ENTRY_JUMP. */
void emit_landing(struct emitter *emitter);
