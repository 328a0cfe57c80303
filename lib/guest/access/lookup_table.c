#include "guest/access/lookup_table.h"

#include <sys/param.h>

enum {
	FIRST_ENTRY = LOOKUP_BUCKETS_OFFSET + LOOKUP_BUCKETS * sizeof(uint32_t),
	TABLE_BYTES = 8 << 20
};

/*
 * A removed entry stays in its chain, where a thread may be reading it, with this bit of its key
 * flipped. It is used again only for the same key.
 */
#define REMOVED ((uintptr_t)1 << 62)

uint8_t *lookup_table;

static uint32_t used = FIRST_ENTRY;

static struct lookup_entry *entry_at(uint32_t offset)
{
	return (struct lookup_entry *)(lookup_table + offset);
}

static _Atomic uint32_t *bucket_of(uintptr_t pc)
{
	return (_Atomic uint32_t *)(lookup_table + LOOKUP_BUCKETS_OFFSET) + pc % LOOKUP_BUCKETS;
}

bool lookup_table_start(void)
{
	lookup_table = code_cache_map_table(TABLE_BYTES, true);
	if (lookup_table)
		entry_at(0)->negated_key = REMOVED;
	return lookup_table;
}

/* Removed or not. */
static struct lookup_entry *find_entry(uintptr_t pc, uintptr_t negated_key)
{
	/* As a write, so that a new page faults only once. */
	for (uint32_t offset = atomic_fetch_or(bucket_of(pc), 0); offset;
	     offset = entry_at(offset)->next)
		if ((entry_at(offset)->negated_key | REMOVED) == (negated_key | REMOVED))
			return entry_at(offset);
	return NULL;
}

void lookup_table_add(uintptr_t pc, enum entry_kind kind, const uint8_t *code)
{
	struct lookup_entry *entry = find_entry(pc, -(pc + kind));

	if (entry) {
		entry->code = code;
		entry->negated_key = -(pc + kind);
	} else if (used + sizeof *entry <= TABLE_BYTES) {
		*entry_at(used) = (struct lookup_entry){ -(pc + kind), code, *bucket_of(pc) };
		used += sizeof *entry;
		atomic_store_explicit(bucket_of(pc), used - sizeof *entry, memory_order_release);
	}
}

void lookup_table_remove_range(struct range range)
{
	size_t count = MIN(range.end - range.start, (size_t)LOOKUP_BUCKETS);

	for (uintptr_t pc = range.start; count--; pc++) {
		for (uint32_t offset = *bucket_of(pc); offset; offset = entry_at(offset)->next) {
			struct lookup_entry *entry = entry_at(offset);

			if (entry->negated_key & REMOVED && range_holds(range, -entry->negated_key))
				entry->negated_key ^= REMOVED;
		}
	}
}
