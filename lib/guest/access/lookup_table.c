#include "guest/access/lookup_table.h"

#include <string.h>
#include <sys/param.h>

enum {
	FIRST_ENTRY = LOOKUP_BUCKETS_OFFSET + LOOKUP_BUCKETS * sizeof(uint32_t),
	TABLE_BYTES = 8 << 20,
	NARROW_BUCKETS = 1 << 8,
	MAX_NARROW_ENTRIES = 2 * NARROW_BUCKETS
};

/*
 * A removed entry stays in its chain, where a thread may be reading it, with this bit of its key
 * cleared. It is used again only for the same key.
 */
#define REMOVED ((uintptr_t)1 << 62)

uint8_t *lookup_table;
_Atomic bool lookup_table_is_wide;

static uint32_t used = FIRST_ENTRY;

static struct lookup_entry *entry_at(uint32_t offset)
{
	return (struct lookup_entry *)(lookup_table + offset);
}

static _Atomic uint32_t *bucket_of(uintptr_t pc)
{
	return (_Atomic uint32_t *)(lookup_table + LOOKUP_BUCKETS_OFFSET) +
	       pc % LOOKUP_BUCKETS / (lookup_table_is_wide ? 1 : NARROW_BUCKETS);
}

bool lookup_table_start(void)
{
	lookup_table = code_cache_map_table(TABLE_BYTES, true);
	if (lookup_table)
		entry_at(0)->negated_key = REMOVED;
	return lookup_table;
}

/* Removed or not. */
static struct lookup_entry *find_entry(uintptr_t pc, enum entry_kind kind)
{
	/* As a write, so that a new page faults only once. */
	for (uint32_t offset = atomic_fetch_or(bucket_of(pc), 0); offset;
	     offset = entry_at(offset)->next)
		if ((entry_at(offset)->negated_key | REMOVED) == -(pc + kind))
			return entry_at(offset);
	return NULL;
}

static uintptr_t pc_of(const struct lookup_entry *entry)
{
	return -(entry->negated_key | REMOVED) - entry->kind;
}

/* An entry always leads to an older one, so a search that is under way still ends. */
static void link_entry(uint32_t offset)
{
	_Atomic uint32_t *bucket = bucket_of(pc_of(entry_at(offset)));

	entry_at(offset)->next = atomic_fetch_or(bucket, 0);
	atomic_store_explicit(bucket, offset, memory_order_release);
}

static void widen(void)
{
	memset(lookup_table + LOOKUP_BUCKETS_OFFSET, 0, NARROW_BUCKETS * sizeof(uint32_t));
	lookup_table_is_wide = true;
	for (uint32_t offset = FIRST_ENTRY; offset < used; offset += sizeof(struct lookup_entry))
		link_entry(offset);
}

bool lookup_table_add(uintptr_t pc, enum entry_kind kind, const uint8_t *code)
{
	struct lookup_entry *entry = find_entry(pc, kind);

	if (entry) {
		entry->code = code;
		entry->negated_key = -(pc + kind);
	} else if (used + sizeof *entry <= TABLE_BYTES) {
		*entry_at(used) = (struct lookup_entry){ -(pc + kind), code, .kind = kind };
		used += sizeof *entry;
		link_entry(used - sizeof *entry);
	}
	if (lookup_table_is_wide || used <= FIRST_ENTRY + MAX_NARROW_ENTRIES * sizeof *entry)
		return false;
	widen();
	return true;
}

void lookup_table_remove_range(struct range range)
{
	size_t step = lookup_table_is_wide ? 1 : NARROW_BUCKETS;
	size_t count = MIN((range.end - range.start) / step, (size_t)LOOKUP_BUCKETS / step) + 2;

	for (uintptr_t pc = range.start; count--; pc += step)
		for (uint32_t offset = *bucket_of(pc); offset; offset = entry_at(offset)->next)
			if (range_holds(range, pc_of(entry_at(offset))))
				entry_at(offset)->negated_key &= ~REMOVED;
}
