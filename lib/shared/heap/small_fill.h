/*
 * Guards and fills of the common block: one that begins with its small slot. Its last vector holds
 * both its own bytes and guard bytes, and is handled under a mask. The slot's last word is the next
 * block's front guard, and is never touched.
 *
 *   [ front word ][ whole vectors ][ last vector ][ rear word ][ 0 to 3 vectors ][ next front word
 * ]
 */
#pragma once

#include "shared/heap/span.h"

#include <string.h>

typedef uint64_t vector __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t guard_word __attribute__((may_alias));

static_assert(sizeof(guard_word) == SMALL_FRONT_GUARD, "one load covers the front guard");

enum {
	LOOPED_BYTES = 288 /* beyond this, libc's wider vectors win */
};

#define REPEATED(byte) ((uint8_t)(byte) * (uint64_t)0x0101010101010101)

static ALWAYS_INLINE vector *vector_at(const void *address)
{
	return (vector *)address;
}

static ALWAYS_INLINE guard_word *word_at(const void *address)
{
	return (guard_word *)address;
}

static ALWAYS_INLINE vector splat(uint8_t byte)
{
	return (vector){ REPEATED(byte), REPEATED(byte) };
}

static ALWAYS_INLINE size_t last_vector(size_t size)
{
	return ROUND_DOWN(size - (size != 0), sizeof(vector));
}

/* For the last vector: all ones where the rear guard is. */
static ALWAYS_INLINE vector guard_mask(size_t size)
{
	static const uint64_t masks[4] = { 0, 0, UINT64_MAX, UINT64_MAX };

	return *vector_at((const char *)masks + sizeof(vector) - (size - last_vector(size)));
}

static ALWAYS_INLINE vector last_vector_of(size_t size, uint8_t byte)
{
	return splat(byte) ^ (splat(byte ^ GUARD_BYTE) & guard_mask(size));
}

/* Whether the guards outside the last vector are intact, and no bit is set in `wrong`. */
static ALWAYS_INLINE bool rest_is_intact(const char *start, size_t slot_size, size_t size,
                                         vector wrong)
{
	const char *rear = start + last_vector(size) + sizeof(vector);

	for (const char *at = rear + sizeof(guard_word); at < start + slot_size - SMALL_FRONT_GUARD;
	     at += sizeof(vector))
		wrong |= *vector_at(at) ^ splat(GUARD_BYTE);
	return !(wrong[0] | wrong[1] |
	         (*word_at(start - SMALL_FRONT_GUARD) ^ REPEATED(GUARD_BYTE)) |
	         (*word_at(rear) ^ REPEATED(GUARD_BYTE)));
}

static ALWAYS_INLINE bool small_guards_are_intact(const char *start, size_t slot_size, size_t size)
{
	return rest_is_intact(start, slot_size, size,
	                      (*vector_at(start + last_vector(size)) ^ splat(GUARD_BYTE)) &
	                              guard_mask(size));
}

/* For a freed block: its bytes and its guards. */
static ALWAYS_INLINE bool small_fill_is_intact(const char *start, size_t slot_size, size_t size)
{
	const char *last = start + last_vector(size);
	vector wrong = *vector_at(last) ^ last_vector_of(size, FREED_BYTE);

	if (size <= LOOPED_BYTES) {
		for (const char *at = start; at < last; at += sizeof(vector))
			wrong |= *vector_at(at) ^ splat(FREED_BYTE);
	} else if ((uint8_t)*last != FREED_BYTE ||
	           memcmp(start, start + 1, last_vector(size)) != 0) {
		return false;
	}
	return rest_is_intact(start, slot_size, size, wrong);
}

/* Up to the end of the last vector. */
static ALWAYS_INLINE void small_fill(char *start, size_t size, uint8_t byte)
{
	char *last = start + last_vector(size);

	if (size > LOOPED_BYTES) {
		memset(start, byte, last_vector(size));
	} else {
		for (char *at = start; at < last; at += 2 * sizeof(vector)) {
			*vector_at(at) = splat(byte);
			*vector_at(at + sizeof(vector)) = splat(byte);
			__asm__("" : "+r"(at)); /* or the compiler makes a call of this loop */
		}
	}
	*vector_at(last) = last_vector_of(size, byte);
}
