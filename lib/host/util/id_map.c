#include "host/util/id_map.h"

#include "host/util/memory.h"

#include <sys/auxv.h>

enum {
	FIRST_BITS = 4
};

static size_t home(const struct id_map *map, uint64_t key)
{
	key *= map->multiplier;
	return ((key ^ key >> 32) * 0x9E3779B97F4A7C15U) >> map->shift;
}

static struct id_map_entry *probe(const struct id_map *map, uint64_t key)
{
	size_t at = home(map, key);

	while (map->entries[at].key && map->entries[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->entries[at];
}

static void grow(struct id_map *map)
{
	struct id_map old = *map;

	/* Keys come from files: a multiplier unknown to their author keeps probes short. */
	memcpy(&map->multiplier, (const void *)getauxval(AT_RANDOM), sizeof map->multiplier);
	map->multiplier = (map->multiplier ^ map->multiplier >> 29) | 1;
	map->shift = old.capacity ? old.shift - 1 : 64 - FIRST_BITS;
	map->capacity = (size_t)1 << (64 - map->shift);
	map->entries = xcalloc(map->capacity, sizeof *map->entries);
	for (size_t i = 0; i < old.capacity; i++)
		if (old.entries[i].key)
			*probe(map, old.entries[i].key) = old.entries[i];
	free(old.entries);
}

uint64_t *id_map_find(const struct id_map *map, uint64_t key)
{
	struct id_map_entry *entry = map->count ? probe(map, key) : NULL;

	return entry && entry->key ? &entry->value : NULL;
}

uint64_t *id_map_slot(struct id_map *map, uint64_t key)
{
	if (map->count >= map->capacity / 8 * 5)
		grow(map);
	struct id_map_entry *entry = probe(map, key);

	if (!entry->key) {
		*entry = (struct id_map_entry){ .key = key };
		map->count++;
	}
	return &entry->value;
}

bool id_map_take(struct id_map *map, uint64_t key, uint64_t *value)
{
	struct id_map_entry *entry = map->count ? probe(map, key) : NULL;

	if (!entry || !entry->key)
		return false;
	*value = entry->value;
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(entry - map->entries);

	for (size_t at = (hole + 1) & mask; map->entries[at].key; at = (at + 1) & mask) {
		if (((at - home(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].key = 0;
	map->count--;
	return true;
}

void id_map_free(struct id_map *map)
{
	free(map->entries);
	*map = (struct id_map){ 0 };
}
