/*
 * Numbers of 1 to 9 bytes. The first byte's trailing zero bits count the bytes that follow, so
 * that neither direction loops. Both touch up to VARINT_MAX bytes, whatever the length.
 */
#pragma once

#include "shared/base/compiler.h"

#include <stdint.h>
#include <string.h>

enum {
	VARINT_MAX = 9
};

static ALWAYS_INLINE uint8_t *varint_put(uint8_t *out, uint64_t value)
{
	if (unlikely(value >> 56)) {
		*out = 0;
		memcpy(out + 1, &value, sizeof value);
		return out + VARINT_MAX;
	}
	unsigned extra = (63U ^ (unsigned)__builtin_clzll(value | 1)) * 37 >> 8; /* divides by 7 */
	uint64_t word = (value << 1 | 1) << extra;

	memcpy(out, &word, sizeof word);
	return out + extra + 1;
}

static ALWAYS_INLINE uint64_t varint_get(const uint8_t **in)
{
	uint64_t word;

	memcpy(&word, *in, sizeof word);
	if (unlikely(!(uint8_t)word)) {
		memcpy(&word, *in + 1, sizeof word);
		*in += VARINT_MAX;
		return word;
	}
	static const uint64_t masks[] = { UINT64_MAX >> 56, UINT64_MAX >> 48, UINT64_MAX >> 40,
		                          UINT64_MAX >> 32, UINT64_MAX >> 24, UINT64_MAX >> 16,
		                          UINT64_MAX >> 8,  UINT64_MAX };
	uint64_t extra = (unsigned)__builtin_ctzll(word);

	*in += extra + 1;
	return (word & masks[extra]) >> 1 >> extra;
}

static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t code)
{
	return code >> 1 ^ -(code & 1);
}
