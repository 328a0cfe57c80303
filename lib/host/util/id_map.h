/* A hash table from 64-bit keys to 64-bit values, for look-ups too hot for libiberty's htab. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct id_map_entry {
	uint64_t key; /* 0 marks an empty entry, and is not a valid key */
	uint64_t value;
};

/* Starts zeroed. Pointers to values last until the next insertion or removal. */
struct id_map {
	struct id_map_entry *entries;
	size_t count, capacity;
	uint64_t multiplier;
	unsigned shift;
};

/* NULL if the key is absent. */
uint64_t *id_map_find(const struct id_map *map, uint64_t key);
/* The key's value, added as 0 if it was absent. */
uint64_t *id_map_slot(struct id_map *map, uint64_t key);
/* Removes the key and gives its value; false if it was absent. */
bool id_map_take(struct id_map *map, uint64_t key, uint64_t *value);
void id_map_free(struct id_map *map);
