/*
 * A name for a call stack that is the same in every run of a build, for --fail-stack. The runtime
 * and a reader of the trace each work it out: from 0, with the address in its module of each frame
 * that has one, innermost first, heaptrace's own left out.
 */
#pragma once

#include <stdint.h>

static inline uint64_t stack_key_add(uint64_t key, uint64_t address)
{
	key = (key ^ address) * 0x9E3779B97F4A7C15U;
	return (key ^ key >> 29) | 1;
}
