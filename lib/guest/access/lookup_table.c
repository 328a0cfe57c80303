#include "guest/access/lookup_table.h"

#include "shared/base/compiler.h"

#include <sys/param.h>

enum {
	FIRST_ENTRY = LOOKUP_NARROW_OFFSET + LOOKUP_NARROW_BUCKETS * sizeof(uint32_t),
	TABLE_BYTES = 8 << 20,
	MOST_NARROW_IN_USE = 2 * LOOKUP_NARROW_BUCKETS,
	MOST_NARROW_ENTRIES = 16 * LOOKUP_NARROW_BUCKETS,
	/* By then the slow searches have taken about as long as what the gate can do about them. */
	HOT_WHILE_NARROW = 4096,
	HOT_WHILE_WIDE = 8
};

/*
 * A removed entry stays in its chain, where a thread may be reading it, with this bit of its key
 * cleared. It is used again only for the same key.
 */
#define REMOVED ((uintptr_t)1 << 62)

uint8_t *lookup_table;
_Atomic bool lookup_table_is_wide;

static uint32_t used = FIRST_ENTRY, asked_for;

static struct lookup_entry *entry_at(uint32_t offset)
{
	return (struct lookup_entry *)(lookup_table + offset);
}

static _Atomic uint32_t *bucket_of(uintptr_t pc)
{
	size_t wide = pc % LOOKUP_WIDE_BUCKETS;

	return (_Atomic uint32_t *)(lookup_table + LOOKUP_WIDE_OFFSET) +
	       (lookup_table_is_wide ? wide : LOOKUP_WIDE_BUCKETS + wide / LOOKUP_NARROW_BUCKETS);
}

bool lookup_table_start(void)
{
	lookup_table = code_cache_map_table(TABLE_BYTES, true);
	if (lookup_table)
		entry_at(0)->negated_key = REMOVED;
	return lookup_table;
}

static uintptr_t negated_key_of(uintptr_t pc, enum entry_kind kind)
{
	return -(pc + LOOKUP_KIND_OFFSET((uintptr_t)kind));
}

static uintptr_t pc_of(const struct lookup_entry *entry)
{
	return -(entry->negated_key | REMOVED) - LOOKUP_KIND_OFFSET((uintptr_t)entry->kind);
}

/* Removed or not. */
static struct lookup_entry *find_entry(uintptr_t pc, enum entry_kind kind)
{
	/* As a write, so that a new page faults only once. */
	for (uint32_t offset = atomic_fetch_or(bucket_of(pc), 0); offset;
	     offset = entry_at(offset)->next)
		if ((entry_at(offset)->negated_key | REMOVED) == negated_key_of(pc, kind))
			return entry_at(offset);
	return NULL;
}

static void add(uintptr_t pc, enum entry_kind kind, const uint8_t *code, uint32_t usable_bytes)
{
	struct lookup_entry *entry = find_entry(pc, kind);
	uint16_t hits = lookup_table_is_wide ? HOT_WHILE_WIDE : HOT_WHILE_NARROW;

	if (entry) {
		entry->code = code;
		entry->hits_until_hot = hits;
		entry->times_hot = 0;
		entry->negated_key = negated_key_of(pc, kind);
	} else if (used + sizeof *entry <= usable_bytes) {
		uint32_t offset = used;

		used += sizeof *entry;
		*entry_at(offset) = (struct lookup_entry){
			negated_key_of(pc, kind), code, *bucket_of(pc), hits, kind, 0
		};
		atomic_store_explicit(bucket_of(pc), offset, memory_order_release);
	}
}

void lookup_table_add(uintptr_t pc, enum entry_kind kind, const uint8_t *code)
{
	asked_for++;
	add(pc, kind, code, TABLE_BYTES);
}

void lookup_table_add_ahead(uintptr_t pc, const uint8_t *code)
{
	add(pc, ENTRY_PLAIN, code, TABLE_BYTES / 4);
}

const uint8_t *lookup_table_take_hot(uintptr_t pc, enum entry_kind kind)
{
	static const uint16_t later_hits[] = { 1 << 7, 1 << 11, 1 << 15 };
	struct lookup_entry *entry = find_entry(pc, kind);

	if (!entry || !(entry->negated_key & REMOVED) || entry->hits_until_hot)
		return NULL;
	if (entry->times_hot < COUNT_OF(later_hits))
		entry->hits_until_hot = later_hits[entry->times_hot++];
	return entry->code;
}

void lookup_table_remove_range(struct range range)
{
	size_t step = lookup_table_is_wide ? 1 : LOOKUP_NARROW_BUCKETS;
	size_t count =
		MIN((range.end - range.start) / step, (size_t)LOOKUP_WIDE_BUCKETS / step) + 2;

	for (uintptr_t pc = range.start; count--; pc += step)
		for (uint32_t offset = *bucket_of(pc); offset; offset = entry_at(offset)->next)
			if (range_holds(range, pc_of(entry_at(offset))))
				entry_at(offset)->negated_key &= ~REMOVED;
}

bool lookup_table_is_crowded(void)
{
	return asked_for > MOST_NARROW_IN_USE ||
	       used > FIRST_ENTRY + MOST_NARROW_ENTRIES * sizeof(struct lookup_entry);
}

void lookup_table_widen(void)
{
	lookup_table_is_wide = true;
}
