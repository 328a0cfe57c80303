/*
 * Two tables that lead a branch to its target's copy in one load, once the lookup table is wide.
 * Each has a slot for each value of an address's low bits. An address whose slot is taken is found
 * in the lookup table instead. All changes need the translator's lock.
 *
 * A slot of the return table holds the address, xored with the distance to its copy. Xored with the
 * same address again, and rotated right by RETURN_TAG_SHIFT, it gives
 *
 *   | 0: 32 | distance to the copy: 32 |   low to high
 *
 * That reads the address from the stack as the whole word that was pushed. Reading a part of it
 * would make each return wait for the push. An empty slot holds its own number, and so leads a
 * return to that small address nowhere else.
 *
 * A slot of the jump table holds a landing, which checks that it is the one that was meant.
 */
#pragma once

#include "guest/access/code_cache.h"

enum {
	RETURN_SLOTS = 1 << 17,
	RETURN_TAG_SHIFT = 16,
	JUMP_SLOTS = 1 << 16
};

/* Both are low ones. */
extern _Atomic uint64_t *return_table;
extern const uint8_t *_Atomic *jump_table;

bool direct_tables_start(void);
/* Before their first use. The jump table's empty slots lead to `search`. */
void direct_tables_prepare(const uint8_t *search);
void direct_tables_remove_range(struct range range);

/* False if the copy is too far away, or if another address has the slot and may keep it. */
bool return_table_add(uintptr_t pc, const uint8_t *code, bool may_displace);
void jump_table_add(uintptr_t pc, const uint8_t *landing);
