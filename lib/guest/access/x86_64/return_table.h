/*
 * Leads most return addresses to their copies in one load, once the lookup table is wide. It has a
 * slot for each value of an address's low bits. An address whose slot is taken is in the lookup
 * table instead. All changes need the translator's lock.
 *
 *   | bits 16 to 47 of the address: 32 | distance to the copy: 32 |   low to high
 */
#pragma once

#include "guest/access/code_cache.h"

enum {
	RETURN_SLOTS = 1 << 18,
	RETURN_TAG_SHIFT = 16
};

extern _Atomic uint64_t *return_table; /* a low one */

bool return_table_start(void);
/* False if the copy is too far away, or if another address has the slot and may keep it. */
bool return_table_add(uintptr_t pc, const uint8_t *code, bool may_displace);
void return_table_remove_range(struct range range);
