/*
 * Guards and fills of the common block: one that begins with its small slot. Its last vector holds
 * both its own bytes and guard bytes, and is handled under a mask. The slot's last word is the next
 * block's front guard, and is never touched.
 *
 *   [ front word ][ whole vectors ][ last vector ][ rear word ][ 0 to 3 vectors ][ next word ]
 */
#pragma once

#include "shared/heap/span.h"

#include <string.h>

typedef uint64_t vector __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t guard_word __attribute__((may_alias));

static_assert(sizeof(guard_word) == SMALL_FRONT_GUARD, "one load covers the front guard");

enum {
	LOOPED_BYTES = 256 /* beyond this, libc's wider vectors win */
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

/* Where a small block's parts lie. Only its size differs from the others of its span. */
struct small_block {
	char *start;
	size_t last; /* the offset of its last vector */
	size_t size, slot_size;
};

static ALWAYS_INLINE struct small_block small_block_at(const struct span *span,
                                                       const struct header *header, void *start)
{
	return (struct small_block){ start, span->last_vector, span->slot_size - header->slack,
		                     span->slot_size };
}

/* For the last vector: all ones where the rear guard is. */
static ALWAYS_INLINE vector guard_mask(struct small_block block)
{
	static const uint64_t masks[4] = { 0, 0, UINT64_MAX, UINT64_MAX };

	invariant(block.size - block.last <= sizeof(vector));
	return *vector_at((const char *)masks + sizeof(vector) - (block.size - block.last));
}

static ALWAYS_INLINE vector last_vector_of(struct small_block block, vector fill)
{
	return fill ^ ((fill ^ splat(GUARD_BYTE)) & guard_mask(block));
}

/* Whether the guards outside the last vector are intact, and no bit is set in `wrong`. */
static ALWAYS_INLINE bool rest_is_intact(struct small_block block, vector wrong)
{
	const char *rear = block.start + block.last + sizeof(vector);
	const vector *end = vector_at(block.start + block.slot_size - SMALL_FRONT_GUARD);
	vector guard = splat(GUARD_BYTE);

	wrong |= (vector){ *word_at(block.start - SMALL_FRONT_GUARD), *word_at(rear) } ^ guard;
	if (block.last >= LARGEST_WITH_MIN_GAP) {
		wrong |= end[-1] ^ guard;
		if (block.last >= LARGEST_WITH_DOUBLE_GAP)
			wrong |= (end[-2] ^ guard) | (end[-3] ^ guard);
	}
	return !(wrong[0] | wrong[1]);
}

static ALWAYS_INLINE bool small_guards_are_intact(struct small_block block)
{
	return rest_is_intact(block, (*vector_at(block.start + block.last) ^ splat(GUARD_BYTE)) &
	                                     guard_mask(block));
}

/* For a freed block: its bytes and its guards. */
static ALWAYS_INLINE bool small_fill_is_intact(struct small_block block)
{
	const char *last = block.start + block.last;
	vector wrong = *vector_at(last) ^ last_vector_of(block, splat(FREED_BYTE));

	if (block.last >= LOOPED_BYTES)
		return rest_is_intact(block, wrong) &&
		       memcmp(block.start, block.start + 1, block.last) == 0;
	if (block.last)
		wrong |= *vector_at(block.start) ^ splat(FREED_BYTE);
	for (const char *at = last; at > block.start + sizeof(vector); at -= 2 * sizeof(vector))
		wrong |= (vector_at(at)[-1] ^ splat(FREED_BYTE)) |
		         (vector_at(at)[-2] ^ splat(FREED_BYTE));
	return rest_is_intact(block, wrong);
}

/* Up to the end of the last vector. All bytes of `word` are equal. */
static ALWAYS_INLINE void small_fill(struct small_block block, uint64_t word)
{
	vector fill = { word, word };
	char *last = block.start + block.last;
	vector mixed = last_vector_of(block, fill);

	if (block.last >= LOOPED_BYTES) {
		*vector_at(last) = mixed;
		memset(block.start, (uint8_t)word, block.last);
		return;
	}
	for (char *at = block.start; at < last; at += 2 * sizeof(vector)) {
		*vector_at(at) = fill;
		*vector_at(at + sizeof(vector)) = fill;
		__asm__("" : "+r"(at)); /* or the compiler makes a call of this loop */
	}
	*vector_at(last) = mixed;
}
