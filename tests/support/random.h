/* Seeded numbers for property tests: the same on every run and every machine. */
#pragma once

#include <stdint.h>

static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
	uint64_t value = *state += 0x9E3779B97F4A7C15U;

	value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9U;
	value = (value ^ value >> 27) * 0x94D049BB133111EBU;
	return (value ^ value >> 31) % limit;
}
