/* The rare half of a test: works out which bytes the instruction is about to touch, and checks
 * them. */
#pragma once

#include "guest/access/x86_64/gate_frame.h"

void operand_check(const struct gate_frame *frame, const struct access *access);
