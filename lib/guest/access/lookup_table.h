/*
 * Finds the copy for a return or an indirect branch. The copied code searches it by itself, without
 * a lock and without changing the flags; only the holder of the translator's lock adds to it.
 *
 *   [ an entry that never matches ][ wide buckets ][ narrow buckets ][ entries ... ]
 *
 * A wide bucket is chosen by the low 16 bits of the original address, and a narrow one by the upper
 * 8 of those. The table begins narrow, which spares a short process some 100 page faults. Buckets
 * and `next` are offsets from the table's start, so an empty bucket leads to the first entry.
 */
#pragma once

#include "guest/access/code_cache.h"

struct lookup_entry {
	/* Zero once the original address and its LOOKUP_KIND_OFFSET have been added to it. */
	_Atomic uintptr_t negated_key;
	const uint8_t *_Atomic code;
	_Atomic uint32_t next;
	/* A search may count this down. The one that reaches 0 acts as if it had missed. */
	_Atomic uint16_t hits_until_hot;
	uint8_t kind, times_hot;
};

enum {
	LOOKUP_WIDE_BUCKETS = 1 << 16,
	LOOKUP_NARROW_BUCKETS = 1 << 8,
	LOOKUP_WIDE_OFFSET = 64,
	LOOKUP_NARROW_OFFSET = LOOKUP_WIDE_OFFSET + LOOKUP_WIDE_BUCKETS * sizeof(uint32_t)
};

/* Two addresses this far apart never share a bucket, so no key there has two meanings. */
#define LOOKUP_KIND_OFFSET(kind) ((kind) << 8)

extern uint8_t *lookup_table; /* a low one */
extern _Atomic bool lookup_table_is_wide;

bool lookup_table_start(void);

/* Replaces an earlier one. If the table is full, the branch just keeps taking the slow path. */
void lookup_table_add(uintptr_t pc, enum entry_kind kind, const uint8_t *code);
/* For a return address that no branch has asked for yet. It may be left out. */
void lookup_table_add_ahead(uintptr_t pc, const uint8_t *code);
/*
 * The code of an entry that searches have counted down to 0; else NULL. The count then begins again
 * from much higher, a few times. So of two addresses that keep taking a slot of a direct table from
 * each other, the hotter ends up there.
 */
const uint8_t *lookup_table_take_hot(uintptr_t pc, enum entry_kind kind);
void lookup_table_remove_range(struct range range);

/* Whether the entries are too many for the narrow buckets. */
bool lookup_table_is_crowded(void);
/* After all entries have been removed. A search of the narrow buckets then merely misses. */
void lookup_table_widen(void);
