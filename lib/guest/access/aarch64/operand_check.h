/* The rare half of a test: works out which bytes the instruction will touch, and checks them. */
#pragma once

#include "guest/access/aarch64/gate_frame.h"

void operand_check(const struct gate_frame *frame, struct access access);
