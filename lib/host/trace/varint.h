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

/* Of a value below 2^56: how many bytes follow the first. */
static ALWAYS_INLINE unsigned varint_extra(uint64_t value)
{
	return (63U ^ (unsigned)__builtin_clzll(value | 1)) * 37 >> 8; /* divides by 7 */
}

/* Returns the first byte, and puts the others at `*rest`. */
static ALWAYS_INLINE uint8_t varint_split(uint8_t **rest, uint64_t value)
{
	uint64_t word = value << 1 | 1;

	if (likely(value < 1 << 14)) {
		unsigned extra = value >= 1 << 7;

		word <<= extra;
		**rest = (uint8_t)(word >> 8);
		*rest += extra;
		return (uint8_t)word;
	}
	if (unlikely(value >> 56)) {
		*rest = mempcpy(*rest, &value, sizeof value);
		return 0;
	}
	unsigned extra = varint_extra(value);
	uint64_t others = word << extra >> 8;

	memcpy(*rest, &others, sizeof others);
	*rest += extra;
	return (uint8_t)(word << extra);
}

static ALWAYS_INLINE uint64_t varint_join(uint8_t first, const uint8_t **rest)
{
	uint64_t others;

	memcpy(&others, *rest, sizeof others);
	if (unlikely(!first)) {
		*rest += sizeof others;
		return others;
	}
	unsigned extra = (unsigned)__builtin_ctz(first);

	*rest += extra;
	return ((others & (((uint64_t)1 << 8 * extra) - 1)) << 8 | first) >> 1 >> extra;
}

static ALWAYS_INLINE uint8_t *varint_put(uint8_t *out, uint64_t value)
{
	uint8_t *rest = out + 1;

	*out = varint_split(&rest, value);
	return rest;
}

static ALWAYS_INLINE uint64_t varint_get(const uint8_t **in)
{
	uint8_t first = *(*in)++;

	return varint_join(first, in);
}

static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t code)
{
	return code >> 1 ^ -(code & 1);
}
