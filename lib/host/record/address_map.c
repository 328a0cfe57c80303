#include "host/record/address_map.h"

#include <sys/mman.h>

enum {
	/*
	 * How far back from an interior pointer its block's start is sought before all are tried.
	 */
	NEARBY_BYTES = 64 << 10,
	REGION_MAPPING = sizeof(struct region) + REGION_BYTES /* with room to align it */
};

void address_map_init(struct address_map *map, bool is_glibc)
{
	map->spacing_log2 = is_glibc ? GLIBC_SPACING_LOG2 : ANY_SPACING_LOG2;
	map->recent[0].key = UINT64_MAX;
}

static void insert_in_order(struct address_map *map, struct region *region)
{
	size_t at = map->regions.count;

	array_push(&map->regions, region);
	for (; at && map->regions.items[at - 1]->key > region->key; at--)
		map->regions.items[at] = map->regions.items[at - 1];
	map->regions.items[at] = region;
}

static bool is_dense(const struct address_map *map, uint64_t key)
{
	const uint64_t *found = key + 1 ? id_map_find(&map->regions_by_key, key + 1) : NULL;
	size_t used = 0;

	for (size_t i = 0; found && *found && i < REGION_ENTRIES / GROUP_ENTRIES; i++)
		used += ((const struct region *)*found)->group_is_used[i];
	return used > REGION_ENTRIES / GROUP_ENTRIES / 4 * 3;
}

/* calloc might clear it all; most of it may never be touched. */
static struct region *new_region(const struct address_map *map, uint64_t key)
{
	char *memory = mmap(NULL, REGION_MAPPING, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		xmalloc_failed(sizeof(struct region));
	struct region *region = (struct region *)ROUND_UP((uintptr_t)memory, REGION_BYTES);

	/* A heap that has filled the next region will fill this one, at a fault for each page. */
	if (is_dense(map, key - 1) || is_dense(map, key + 1))
		madvise(region, REGION_BYTES, MADV_HUGEPAGE);
	region->key = key;
	region->memory = memory;
	return region;
}

struct region *address_map_load_region(struct address_map *map, uint64_t key)
{
	uint64_t *slot = id_map_slot(&map->regions_by_key, key + 1);

	if (!*slot) {
		struct region *region = new_region(map, key);

		insert_in_order(map, region);
		*slot = (uintptr_t)region;
	}
	map->recent[key % RECENT_REGIONS].key = key;
	map->recent[key % RECENT_REGIONS].region = (struct region *)*slot;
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
			uint64_t index = region->key << REGION_SHIFT | at;

			*address = mapped_start(&region->entries[at], index << map->spacing_log2);
			return &region->entries[at];
		}
	}
	return NULL;
}

void address_map_inherit(struct address_map *map, const struct address_map *parent)
{
	const struct mapped_block *block;
	uint64_t start;

	address_map_init(map, parent->spacing_log2 == GLIBC_SPACING_LOG2);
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
		start = mapped_start(block, address - back);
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
		munmap(map->regions.items[i]->memory, REGION_MAPPING);
	array_free(&map->regions);
	id_map_free(&map->regions_by_key);
	id_map_free(&map->huge_sizes);
}
