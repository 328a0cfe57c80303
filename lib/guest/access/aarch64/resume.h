/*
 * Leaves the gate for any address, such as the original code. A jump that far needs a register, and
 * all are the program's. Only the return from a signal can set the pc with them, so this makes one
 * up.
 */
#pragma once

#include "guest/access/aarch64/gate_frame.h"

_Noreturn void resume_at(const struct gate_frame *frame, const void *pc);
