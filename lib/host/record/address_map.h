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
	/* No two live blocks begin within this many bytes. */
	GLIBC_SPACING_LOG2 = 5,
	ANY_SPACING_LOG2 = 3
};

/* address_map_set() knows the layout of the first word. */
struct mapped_block {
	uint64_t request : 48; /* 0 if it was inherited at fork */
	uint64_t is_live : 1;
	uint64_t is_root : 3;
	uint64_t call : MAPPED_CALL_BITS;
	uint64_t start_byte : 8; /* the lowest of its address */
	uint32_t size;           /* UINT32_MAX: see address_map_size() */
	uint32_t stack;
};

static_assert(CALL_COUNT <= 1 << MAPPED_CALL_BITS, "`call` holds any enum heap_call");
static_assert(sizeof(struct mapped_block) == 16, "four entries share a cache line");

enum {
	REGION_SHIFT = 17, /* in entries */
	REGION_ENTRIES = 1 << REGION_SHIFT,
	REGION_BYTES =
		REGION_ENTRIES * sizeof(struct mapped_block), /* a huge page, and so aligned */
	GROUP_ENTRIES = 256,
	RECENT_REGIONS = 512 /* glibc's arenas lie 16 apart */
};

struct region {
	struct mapped_block entries[REGION_ENTRIES];
	bool group_is_used[REGION_ENTRIES / GROUP_ENTRIES];
	uint64_t key;
	void *memory; /* the mapping that it lies in */
};

struct address_map {
	unsigned spacing_log2;
	ARRAY(struct region *) regions; /* by address */
	struct id_map regions_by_key;   /* + 1 */
	struct id_map huge_sizes;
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

/* These three take the map's spacing, which the recorder's loop has as a constant. */
static ALWAYS_INLINE struct mapped_block *region_entry(struct region *region, uint64_t address,
                                                       unsigned spacing_log2)
{
	return (struct mapped_block *)((uintptr_t)region + (address >> spacing_log2) %
	                                                           REGION_ENTRIES *
	                                                           sizeof(struct mapped_block));
}

static ALWAYS_INLINE void region_prefetch(const struct address_map *map, uint64_t address,
                                          unsigned spacing_log2)
{
	uint64_t key = address >> spacing_log2 >> REGION_SHIFT;

	__builtin_prefetch(
		region_entry(map->recent[key % RECENT_REGIONS].region, address, spacing_log2));
}

static ALWAYS_INLINE struct region *region_at(struct address_map *map, uint64_t address,
                                              unsigned spacing_log2)
{
	uint64_t key = address >> spacing_log2 >> REGION_SHIFT;

	return likely(map->recent[key % RECENT_REGIONS].key == key)
	               ? map->recent[key % RECENT_REGIONS].region
	               : address_map_load_region(map, key);
}

static ALWAYS_INLINE void address_map_prefetch(const struct address_map *map, uint64_t address)
{
	region_prefetch(map, address, map->spacing_log2);
}

/* The entry of the block that begins at or very near the address. Zero if there never was one. */
static ALWAYS_INLINE struct mapped_block *address_map_at(struct address_map *map, uint64_t address)
{
	return region_entry(region_at(map, address, map->spacing_log2), address, map->spacing_log2);
}

/* Where the block of the entry for `near` begins. */
static ALWAYS_INLINE uint64_t mapped_start(const struct mapped_block *block, uint64_t near)
{
	return (near & ~(uint64_t)UINT8_MAX) | block->start_byte;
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
	uintptr_t offset = (uintptr_t)block % REGION_BYTES;
	uint64_t first_word;

	memcpy(&first_word, block, sizeof first_word);
	if (unlikely(!first_word))
		((struct region *)((char *)block - offset))
			->group_is_used[offset / sizeof *block / GROUP_ENTRIES] = true;
	/* From the fields, gcc would store this in parts, and the next load would wait for them. */
	first_word = request | (uint64_t)(1 | is_root << 1 | call << 4) << 48 | start << 56;
	memcpy(block, &first_word, sizeof first_word);
	block->size = (uint32_t)size;
	block->stack = stack;
}
