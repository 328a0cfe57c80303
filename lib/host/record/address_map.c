#include "host/record/address_map.h"

#include <sys/mman.h>

enum {
	GLIBC_SPACING_LOG2 = 5,
	ANY_SPACING_LOG2 = 3,
	/*
	 * How far back from an interior pointer its block's start is sought before all are tried.
	 */
	NEARBY_BYTES = 64 << 10
};

static_assert((int)GLIBC_SPACING_LOG2 <= MAPPED_OFFSET_BITS,
              "`offset` spans the space between entries");

void address_map_init(struct address_map *map, bool is_glibc)
{
	map->spacing_log2 = is_glibc ? GLIBC_SPACING_LOG2 : ANY_SPACING_LOG2;
}

static void insert_in_order(struct address_map *map, struct region *region)
{
	size_t at = map->regions.count;

	array_push(&map->regions, region);
	for (; at && map->regions.items[at - 1]->key > region->key; at--)
		map->regions.items[at] = map->regions.items[at - 1];
	map->regions.items[at] = region;
}

struct region *address_map_load_region(struct address_map *map, uint64_t key)
{
	uint64_t *slot = id_map_slot(&map->regions_by_key, key);

	if (!*slot) {
		/* calloc might clear it all; most of it may never be touched. */
		struct region *region = mmap(NULL, sizeof *region, PROT_READ | PROT_WRITE,
		                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		if (region == MAP_FAILED)
			xmalloc_failed(sizeof *region);
		region->key = key;
		insert_in_order(map, region);
		*slot = (uintptr_t)region;
	}
	map->recent[recent_slot(key)].key = key;
	map->recent[recent_slot(key)].region = (struct region *)*slot;
	return (struct region *)*slot;
}

struct mapped_block *address_map_next(const struct address_map *map, size_t *position,
                                      uint64_t *address)
{
	while (*position / REGION_ENTRIES < map->regions.count) {
		struct region *region = map->regions.items[*position / REGION_ENTRIES];
		size_t at = *position % REGION_ENTRIES;
		bool is_used = region->group_is_used[at / GROUP_ENTRIES];

		*position += is_used ? 1 : GROUP_ENTRIES;
		if (is_used && region->entries[at].is_live) {
			uint64_t index = (region->key - 1) << REGION_SHIFT | at;

			*address = index << map->spacing_log2 | region->entries[at].offset;
			return &region->entries[at];
		}
	}
	return NULL;
}

void address_map_inherit(struct address_map *map, const struct address_map *parent)
{
	const struct mapped_block *block;
	uint64_t start;

	map->spacing_log2 = parent->spacing_log2;
	for (size_t position = 0; (block = address_map_next(parent, &position, &start));)
		address_map_set(map, address_map_at(map, start), start,
		                address_map_size(parent, block, start), 0, block->stack,
		                block->call, block->is_root);
}

static bool holds(const struct address_map *map, const struct mapped_block *block, uint64_t start,
                  uint64_t address)
{
	return address == start || address - start < address_map_size(map, block, start);
}

struct mapped_block *address_map_find_holder(struct address_map *map, uint64_t address)
{
	struct mapped_block *block;
	uint64_t start;

	for (uint64_t back = 0; back < NEARBY_BYTES && back <= address;
	     back += (uint64_t)1 << map->spacing_log2) {
		block = address_map_at(map, address - back);
		start = address_map_start(map, block, address - back);
		if (block->is_live && start <= address)
			return holds(map, block, start, address) ? block : NULL;
	}
	for (size_t position = 0; (block = address_map_next(map, &position, &start));)
		if (holds(map, block, start, address))
			break;
	return block;
}

void address_map_free(struct address_map *map)
{
	for (size_t i = 0; i < map->regions.count; i++)
		munmap(map->regions.items[i], sizeof(struct region));
	array_free(&map->regions);
	id_map_free(&map->regions_by_key);
	id_map_free(&map->huge_sizes);
}
