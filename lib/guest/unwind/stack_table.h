/*
 * Gives stacks their IDs. A stack is known by a 64-bit hash of its frames, so that finding one
 * takes one look-up however deep it is. Each unwinder has a table of its own, and so no lock;
 * IDs are unique in the process, but one stack can have several.
 */
#pragma once

#include "guest/unwind/frames.h"
#include "shared/base/compiler.h"

#include <stddef.h>

struct unwound {
	uint32_t stack; /* 0 without memory */
	uint32_t seen;  /* how often this unwinder has given it; exact below UNWIND_SEEN_OFTEN */
};

struct stack_entry {
	uint64_t hash;
	struct unwound known; /* its stack is 0 in an empty entry */
};

struct stack_table {
	struct stack_entry *entries;
	size_t mask, used;
	uint32_t next_id; /* in the range that this table has taken */
};

static ALWAYS_INLINE uint64_t stack_hash(uint64_t caller_hash, uint32_t frame)
{
	uint64_t hash = (caller_hash + frame) * 0x9E3779B97F4A7C15U;

	return hash << 32 | hash >> 32;
}

/* The stack's entry, or the empty one where it would be. */
static ALWAYS_INLINE struct stack_entry *stack_table_probe(const struct stack_table *table,
                                                           uint64_t hash)
{
	for (size_t at = hash;; at++) {
		struct stack_entry *entry = &table->entries[at & table->mask];

		if (likely(entry->hash == hash) || !entry->known.stack)
			return entry;
	}
}

bool stack_table_init(struct stack_table *table);
/* Announces a new stack. NULL without memory. */
struct stack_entry *stack_table_add(struct stack_table *table, uint64_t hash,
                                    struct unwind_stack stack);
/* Lets one more hash lead to a known stack. NULL without memory. */
struct stack_entry *stack_table_file(struct stack_table *table, uint64_t hash, uint32_t id);

const struct unwind_stack *unwind_stack_at(uint32_t id);
/* Announces every module, frame and stack again, for a listener that has lost track. */
void unwind_repeat(void);
