/*
 * Finds the copy for a return or an indirect branch. The copied code searches it by itself, without
 * a lock and without changing the flags; only the holder of the translator's lock changes it.
 *
 *   [ an entry that never matches ][ buckets ][ entries ... ]
 *
 * A bucket is chosen by the low 16 bits of the original address. While the entries are few, only
 * the upper 8 of those count, which spares a small program some 100 page faults. Buckets and `next`
 * are offsets from the table's start, so an empty bucket leads to the first entry.
 */
#pragma once

#include "guest/access/code_cache.h"

struct lookup_entry {
	/* Zero once the original address and the entry kind have been added to it. */
	_Atomic uintptr_t negated_key;
	const uint8_t *_Atomic code;
	_Atomic uint32_t next;
	uint8_t kind;
};

enum {
	LOOKUP_BUCKETS_OFFSET = 64,
	LOOKUP_BUCKETS = 1 << 16
};

extern uint8_t *lookup_table; /* a low one */
/* Whether all 16 bits count. Code that still searches by 8 merely misses. */
extern _Atomic bool lookup_table_is_wide;

bool lookup_table_start(void);

/*
 * Replaces an earlier one. If the table is full, the branch just keeps taking the slow path. True
 * if this has made the table wide.
 */
bool lookup_table_add(uintptr_t pc, enum entry_kind kind, const uint8_t *code);
void lookup_table_remove_range(struct range range);
