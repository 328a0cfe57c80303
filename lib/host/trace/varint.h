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

static ALWAYS_INLINE uint8_t *varint_put(uint8_t *out, uint64_t value)
{
	if (unlikely(value >> 56)) {
		*out = 0;
		return mempcpy(out + 1, &value, sizeof value);
	}
	unsigned extra = varint_extra(value);
	uint64_t word = (value << 1 | 1) << extra;

	memcpy(out, &word, sizeof word);
	return out + 1 + extra;
}

static ALWAYS_INLINE uint64_t take_word(const uint8_t **in)
{
	uint64_t word;

	memcpy(&word, *in, sizeof word);
	*in += sizeof word;
	return word;
}

/* The next `count` bytes, up to 7. */
static ALWAYS_INLINE uint64_t take_low_bytes(const uint8_t **in, unsigned count)
{
	const uint8_t *word = *in;

	*in += count;
	return take_word(&word) & (((uint64_t)1 << 8 * count) - 1);
}

static ALWAYS_INLINE uint64_t varint_get(const uint8_t **in)
{
	uint8_t first = *(*in)++;

	if (unlikely(!first))
		return take_word(in);
	unsigned extra = (unsigned)__builtin_ctz(first);

	return (take_low_bytes(in, extra) << 8 | first) >> 1 >> extra;
}

/*
 * Another form, whose first byte has a leading 1 for each that follows, and then the value's
 * highest bits. Those are skewed, and compress well once the others, which are mostly noise, lie
 * apart.
 */
static ALWAYS_INLINE uint8_t varint_split(uint8_t **tail, uint64_t value)
{
	memcpy(*tail, &value, sizeof value);
	if (unlikely(value >> 56)) {
		*tail += sizeof value;
		return UINT8_MAX;
	}
	unsigned extra = varint_extra(value);

	*tail += extra;
	return (uint8_t)(0xFF00U >> extra | value >> 8 * extra);
}

static ALWAYS_INLINE uint64_t varint_join(uint8_t first, const uint8_t **tail)
{
	if (unlikely(first == UINT8_MAX))
		return take_word(tail);
	unsigned extra = (unsigned)__builtin_clz(~((unsigned)first << 24));

	return (uint64_t)(first & 0x7F >> extra) << 8 * extra | take_low_bytes(tail, extra);
}

static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t code)
{
	return code >> 1 ^ -(code & 1);
}
