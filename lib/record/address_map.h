/*
 * Release mode's blocks by address. An address keeps its entry when its block is freed, so that a
 * second free is recognised; allocators reuse their addresses, so the map follows the heap's size.
 */
#pragma once

#include "base/compiler.h"
#include "base/id_map.h"
#include "base/memory.h"

struct mapped_block {
	uint64_t address, size;
	uint64_t request; /* 0 if it was inherited at fork */
	uint32_t stack;
	uint8_t call;
	bool is_live, is_root;
};

enum {
	REGION_SHIFT = 22,
	GRANULE_SHIFT = 4,
	RECENT_REGIONS = 256
};

/* Starts zeroed. A region has an index into `blocks` for each 16 bytes, so neighbours stay close.
 */
struct address_map {
	ARRAY(struct mapped_block) blocks; /* entry 0 is unused */
	struct id_map regions;
	struct {
		uint64_t key;
		uint32_t *indexes;
	} recent[RECENT_REGIONS];
};

void address_map_free(struct address_map *map);
/* Takes the live blocks of a parent process. */
void address_map_inherit(struct address_map *map, const struct address_map *parent);
/* The live block that holds the address, or NULL. */
struct mapped_block *address_map_find_holder(struct address_map *map, uint64_t address);

uint32_t *address_map_load_region(struct address_map *map, uint64_t address);
uint32_t address_map_add(struct address_map *map, uint64_t address);

static ALWAYS_INLINE uint64_t region_key(uint64_t address)
{
	/* Allocators that align to less than 16 get a region for each remainder. */
	return (address >> REGION_SHIFT) + 1 + (address << (64 - GRANULE_SHIFT));
}

/* Arenas lie at round distances, so their keys' low bits agree. */
static ALWAYS_INLINE size_t recent_place(uint64_t key)
{
	return (key ^ key >> 8 ^ key >> 59) % RECENT_REGIONS;
}

/* The address's index, or NULL if its region is not at hand. */
static ALWAYS_INLINE uint32_t *address_map_peek(const struct address_map *map, uint64_t address)
{
	uint64_t key = region_key(address);

	return likely(map->recent[recent_place(key)].key == key)
	               ? &map->recent[recent_place(key)]
	                          .indexes[address % (1 << REGION_SHIFT) >> GRANULE_SHIFT]
	               : NULL;
}

static ALWAYS_INLINE uint32_t *address_map_index(struct address_map *map, uint64_t address)
{
	uint32_t *index = address_map_peek(map, address);

	return likely(index) ? index : address_map_load_region(map, address);
}

/* The address's entry, which is neither live nor numbered if it is new. Valid until the next. */
static ALWAYS_INLINE struct mapped_block *address_map_at(struct address_map *map, uint64_t address)
{
	uint32_t *index = address_map_index(map, address);

	if (unlikely(!*index))
		*index = address_map_add(map, address);
	return &map->blocks.items[*index];
}
