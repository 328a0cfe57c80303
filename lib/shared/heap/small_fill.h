/*
 * Guards and fills of the common block: one that begins with its small slot. Its rear guard lies
 * within the slot's last 32 bytes, so two overlapping vectors cover it without a branch. The
 * slot's last four bytes are the next block's front guard, and are never touched.
 */
#pragma once

#include "shared/heap/span.h"

#include <string.h>

typedef uint64_t vector __attribute__((vector_size(16), aligned(1), may_alias));

enum {
	TAIL_BYTES = 32,
	LAST_VECTOR = GUARD_SIZE + sizeof(vector),
	LOOPED_BYTES = 320 /* beyond this, libc's wider vectors win */
};

#define REPEATED(byte) ((uint8_t)(byte) * (uint64_t)0x0101010101010101)

static ALWAYS_INLINE vector *vector_at(const void *address)
{
	return (vector *)address;
}

static ALWAYS_INLINE vector splat(uint8_t byte)
{
	return (vector){ REPEATED(byte), REPEATED(byte) };
}

static ALWAYS_INLINE bool front_is_intact_and_none(const char *start, vector wrong_bits)
{
	uint32_t front;

	memcpy(&front, start - GUARD_SIZE, sizeof front);
	return !(wrong_bits[0] | wrong_bits[1] | (front ^ (uint32_t)REPEATED(GUARD_BYTE)));
}

/* For the slot's last 32 bytes: all ones where the rear guard is. */
static ALWAYS_INLINE const char *guard_mask(size_t slack)
{
	static const uint64_t masks[8] = { 0,          0,          0,          0,
		                           UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX };

	return (const char *)masks + slack;
}

static ALWAYS_INLINE bool small_guards_are_intact(const char *start, size_t slot_size, size_t slack)
{
	const char *tail = start + slot_size - TAIL_BYTES;
	const char *mask = guard_mask(slack);
	size_t last = TAIL_BYTES - LAST_VECTOR;

	return front_is_intact_and_none(
		start,
		((*vector_at(tail) ^ splat(GUARD_BYTE)) & *vector_at(mask)) |
			((*vector_at(tail + last) ^ splat(GUARD_BYTE)) & *vector_at(mask + last)));
}

static ALWAYS_INLINE bool small_fill_is_intact(const char *start, size_t slot_size)
{
	const char *last = start + slot_size - LAST_VECTOR;
	vector wrong = *vector_at(last) ^ splat(FREED_BYTE);

	if (slot_size > LOOPED_BYTES)
		return front_is_intact_and_none(start, wrong) &&
		       memcmp(start, start + sizeof(vector), slot_size - LAST_VECTOR) == 0;
	wrong |= *vector_at(start + slot_size - TAIL_BYTES) ^ splat(FREED_BYTE);
	for (const char *at = start; at < start + slot_size - TAIL_BYTES; at += 2 * sizeof(vector))
		wrong |= (*vector_at(at) ^ splat(FREED_BYTE)) |
		         (*vector_at(at + sizeof(vector)) ^ splat(FREED_BYTE));
	return front_is_intact_and_none(start, wrong);
}

/* Fills up to the slot's last 32 bytes, and writes the front guard. */
static ALWAYS_INLINE char *small_fill_to_tail(char *start, size_t slot_size, uint8_t byte)
{
	char *tail = start + slot_size - TAIL_BYTES;
	vector fill = splat(byte);

	memset(start - GUARD_SIZE, GUARD_BYTE, GUARD_SIZE);
	if (slot_size > LOOPED_BYTES) {
		memset(start, byte, slot_size - TAIL_BYTES);
		return tail;
	}
	for (char *at = start; at < tail; at += 2 * sizeof(vector)) {
		*vector_at(at) = fill;
		*vector_at(at + sizeof(vector)) = fill;
		__asm__("" : "+r"(at)); /* or the compiler makes a call of this loop */
	}
	return tail;
}

static ALWAYS_INLINE void small_fill_new(char *start, size_t slot_size, size_t slack, uint8_t byte)
{
	char *tail = small_fill_to_tail(start, slot_size, byte);
	const char *mask = guard_mask(slack);
	vector to_guard = splat(byte ^ GUARD_BYTE);
	size_t last = TAIL_BYTES - LAST_VECTOR;

	*vector_at(tail) = splat(byte) ^ (to_guard & *vector_at(mask));
	*vector_at(tail + last) = splat(byte) ^ (to_guard & *vector_at(mask + last));
}

static ALWAYS_INLINE void small_fill_freed(char *start, size_t slot_size)
{
	char *tail = small_fill_to_tail(start, slot_size, FREED_BYTE);

	*vector_at(tail) = splat(FREED_BYTE);
	*vector_at(start + slot_size - LAST_VECTOR) = splat(FREED_BYTE);
}
