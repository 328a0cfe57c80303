/*
 * Release mode's blocks by address: a table for each region of the heap, with an entry wherever a
 * block could begin. A look-up is one load, and blocks that are neighbours share a cache line.
 * An entry outlasts its block, so that a second free is recognised.
 */
#pragma once

#include "host/util/id_map.h"
#include "host/util/memory.h"
#include "shared/base/compiler.h"
#include "shared/base/vocabulary.h"

#include <assert.h>

enum {
	MAPPED_CALL_BITS = 4,
	MAPPED_OFFSET_BITS = 5
};

struct mapped_block {
	uint64_t request : 48; /* 0 if it was inherited at fork */
	uint64_t call : MAPPED_CALL_BITS;
	uint64_t offset
	    : MAPPED_OFFSET_BITS; /* of its start, from the first address that the entry covers */
	uint64_t is_live : 1;
	uint64_t is_root : 1;
	uint32_t size; /* UINT32_MAX: see address_map_size() */
	uint32_t stack;
};

static_assert(CALL_COUNT <= 1 << MAPPED_CALL_BITS, "`call` holds any enum heap_call");
static_assert(sizeof(struct mapped_block) == 16, "four entries share a cache line");

enum {
	REGION_SHIFT = 17, /* in entries */
	REGION_ENTRIES = 1 << REGION_SHIFT,
	GROUP_ENTRIES = 256,
	RECENT_REGIONS = 256
};

struct region {
	struct mapped_block entries[REGION_ENTRIES];
	bool group_is_used[REGION_ENTRIES / GROUP_ENTRIES];
	uint64_t key;
};

struct address_map {
	unsigned spacing_log2;          /* no two live blocks begin within this many bytes */
	ARRAY(struct region *) regions; /* by address */
	struct id_map regions_by_key, huge_sizes;
	struct {
		uint64_t key;
		struct region *region;
	} recent[RECENT_REGIONS];
};

/* On a zeroed map, before all else. */
void address_map_init(struct address_map *map, bool is_glibc);
void address_map_free(struct address_map *map);
/* Starts as a copy of a parent process's live blocks. */
void address_map_inherit(struct address_map *map, const struct address_map *parent);
/* The next live block by address, or NULL; `*position` starts at 0. */
struct mapped_block *address_map_next(const struct address_map *map, size_t *position,
                                      uint64_t *address);
/* The live block that holds the address, or NULL. */
struct mapped_block *address_map_find_holder(struct address_map *map, uint64_t address);

struct region *address_map_load_region(struct address_map *map, uint64_t key);

static ALWAYS_INLINE uint64_t region_key(uint64_t index)
{
	return (index >> REGION_SHIFT) + 1;
}

/* Arenas lie at round distances, so their keys' low bits agree. */
static ALWAYS_INLINE size_t recent_slot(uint64_t key)
{
	return (key ^ key >> 8) % RECENT_REGIONS;
}

static ALWAYS_INLINE void address_map_prefetch(const struct address_map *map, uint64_t address)
{
	uint64_t index = address >> map->spacing_log2;
	uintptr_t region = (uintptr_t)map->recent[recent_slot(region_key(index))].region;

	__builtin_prefetch((void *)(region + index % REGION_ENTRIES * sizeof(struct mapped_block)));
}

/* The entry of the block that begins at or very near the address. Zero if there never was one. */
static ALWAYS_INLINE struct mapped_block *address_map_at(struct address_map *map, uint64_t address)
{
	uint64_t index = address >> map->spacing_log2;
	uint64_t key = region_key(index);
	struct region *region = likely(map->recent[recent_slot(key)].key == key)
	                                ? map->recent[recent_slot(key)].region
	                                : address_map_load_region(map, key);

	region->group_is_used[index % REGION_ENTRIES / GROUP_ENTRIES] = true;
	return &region->entries[index % REGION_ENTRIES];
}

/* Where the block of the entry for `near` begins. */
static ALWAYS_INLINE uint64_t address_map_start(const struct address_map *map,
                                                const struct mapped_block *block, uint64_t near)
{
	return near >> map->spacing_log2 << map->spacing_log2 | block->offset;
}

static ALWAYS_INLINE uint64_t address_map_size(const struct address_map *map,
                                               const struct mapped_block *block, uint64_t start)
{
	return likely(block->size != UINT32_MAX) ? block->size
	                                         : *id_map_find(&map->huge_sizes, start);
}

/* Makes the entry for `start` that of a live block. */
static ALWAYS_INLINE void address_map_set(struct address_map *map, struct mapped_block *block,
                                          uint64_t start, uint64_t size, uint64_t request,
                                          uint32_t stack, enum heap_call call, bool is_root)
{
	if (unlikely(size >= UINT32_MAX)) {
		*id_map_slot(&map->huge_sizes, start) = size;
		size = UINT32_MAX;
	}
	*block = (struct mapped_block){ request, call,    start & ((1U << map->spacing_log2) - 1),
		                        true,    is_root, (uint32_t)size,
		                        stack };
}
