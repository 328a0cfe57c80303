/* Reads calls, jumps and the linker's stubs. x86_64/cpu.h explains the names. */
#pragma once

#include "shared/system/cpu_common.h"

enum {
	LONGEST_CALL = 4
};

struct branch cpu_call_before(const uint8_t *pc);
struct branch cpu_forwarding_jump(const uint8_t *code);
bool cpu_follows_call(const uint8_t *pc);
void *cpu_follow_stub(const void *function);
