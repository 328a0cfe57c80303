/* Overwrites stale copies of pointers in scratch registers and dead frames. */
#pragma once

#include <stddef.h>

__attribute__((noinline, zero_call_used_regs("all"))) static void scrub(void)
{
	volatile char pad[16384];

	for (size_t i = 0; i < sizeof pad; i++)
		pad[i] = 0;
}
