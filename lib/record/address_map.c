#include "record/address_map.h"

#include <sys/mman.h>

enum {
	REGION_TABLE_BYTES = sizeof(uint32_t) << (REGION_SHIFT - GRANULE_SHIFT),
	/* How far back from an interior pointer its block's start is sought before all are tried.
	 */
	NEARBY_BYTES = 4096
};

uint32_t *address_map_load_region(struct address_map *map, uint64_t address)
{
	uint64_t key = region_key(address);
	uint64_t *slot = id_map_slot(&map->regions, key);

	if (!*slot) {
		/* calloc might clear it all; most of it is never touched. */
		void *table = mmap(NULL, REGION_TABLE_BYTES, PROT_READ | PROT_WRITE,
		                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		if (table == MAP_FAILED)
			xmalloc_failed(REGION_TABLE_BYTES);
		*slot = (uintptr_t)table;
	}
	map->recent[recent_place(key)].key = key;
	map->recent[recent_place(key)].indexes = (uint32_t *)*slot;
	return address_map_peek(map, address);
}

uint32_t address_map_add(struct address_map *map, uint64_t address)
{
	if (!map->blocks.count)
		array_push(&map->blocks, (struct mapped_block){ 0 });
	array_push(&map->blocks, (struct mapped_block){ .address = address });
	return (uint32_t)map->blocks.count - 1;
}

void address_map_inherit(struct address_map *map, const struct address_map *parent)
{
	for (size_t i = 0; i < parent->blocks.count; i++) {
		struct mapped_block block = parent->blocks.items[i];

		block.request = 0;
		if (block.is_live)
			*address_map_at(map, block.address) = block;
	}
}

static bool holds(const struct mapped_block *block, uint64_t address)
{
	return block->is_live &&
	       (address == block->address || address - block->address < block->size);
}

struct mapped_block *address_map_find_holder(struct address_map *map, uint64_t address)
{
	for (uint64_t back = address % sizeof(void *); back < NEARBY_BYTES && back <= address;
	     back += sizeof(void *)) {
		uint32_t index = *address_map_index(map, address - back);

		if (index && map->blocks.items[index].is_live)
			return holds(&map->blocks.items[index], address) ? &map->blocks.items[index]
			                                                 : NULL;
	}
	for (size_t i = 0; i < map->blocks.count; i++)
		if (holds(&map->blocks.items[i], address))
			return &map->blocks.items[i];
	return NULL;
}

void address_map_free(struct address_map *map)
{
	for (size_t i = 0; i < map->regions.capacity; i++)
		if (map->regions.entries[i].key)
			munmap((void *)map->regions.entries[i].value, REGION_TABLE_BYTES);
	id_map_free(&map->regions);
	array_free(&map->blocks);
}
