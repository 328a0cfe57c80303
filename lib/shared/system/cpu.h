/*
 * All that depends on the processor. Each folder defines the same names; x86_64/cpu.h says what
 * they mean, and the others say only where they differ.
 */
#pragma once

#if defined(__x86_64__)
#include "shared/system/x86_64/cpu.h"
#elif defined(__aarch64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#include "shared/system/aarch64/cpu.h"
#else
#error "heaptrace runs on x86-64 and AArch64 only"
#endif
