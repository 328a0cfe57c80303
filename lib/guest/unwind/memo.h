/*
 * A cache of the stacks that come again and again, so that they need no walk at all. Each entry has
 * a proof: the stack slots that a walk would read, and their values. Entries are found by call
 * site; where a proof fails, the word that it did not expect is hashed in to find the next one to
 * try.
 */
#pragma once

#include "shared/base/compiler.h"
#include "shared/system/cpu.h"

enum {
	MEMO_BITS = 10,
	MEMO_CHECKS = 8192,
	MEMO_TRIES = 4,
	MEMO_STRIDE = 4 /* a proof is padded to a multiple of this */
};

/* A stack slot that a walk read, and what it found. */
struct check {
	const uintptr_t *slot;
	uintptr_t value;
};

struct memo_entry {
	uintptr_t pc, sp, fp;
	uint32_t stack;
	uint16_t first_check;
	uint8_t strides;
	bool needs_fp;
};

/* Starts zeroed. */
struct memo {
	uint32_t generation; /* of the rules that it was made from */
	size_t check_count;
	struct memo_entry entries[1 << MEMO_BITS];
	struct check checks[MEMO_CHECKS];
};

/* The first check that fails, or NULL. In order, so that only what a walk would read is read. */
static ALWAYS_INLINE const struct check *first_failing(const struct check *check, size_t strides)
{
	for (; strides; strides--, check += MEMO_STRIDE) {
#pragma GCC unroll 4
		for (int i = 0; i < MEMO_STRIDE; i++)
			if (unlikely(*check[i].slot != check[i].value))
				return &check[i];
	}
	return NULL;
}

/* The stack's ID. If that is 0, `*memo_slot` is where it belongs. */
static ALWAYS_INLINE uint32_t memo_find(struct memo *memo, struct call_site site,
                                        struct memo_entry **memo_slot)
{
	uint64_t key = site.pc ^ site.sp << 16;

	for (int tries = 0; tries < MEMO_TRIES; tries++) {
		key *= 0x9E3779B97F4A7C15U;
		struct memo_entry *entry = *memo_slot = &memo->entries[key >> (64 - MEMO_BITS)];

		if (unlikely(entry->pc != site.pc || entry->sp != site.sp))
			return 0;
		if (unlikely(entry->needs_fp && entry->fp != site.fp)) {
			key += site.fp;
			continue;
		}
		const struct check *failing =
			first_failing(&memo->checks[entry->first_check], entry->strides);

		if (likely(!failing))
			return entry->stack;
		key += *failing->slot;
	}
	return 0;
}

/* `checks` run from the outermost frame inwards. */
void memo_add(struct memo *memo, struct memo_entry *memo_slot, struct memo_entry entry,
              const struct check *checks, size_t count);
void memo_clear(struct memo *memo);
