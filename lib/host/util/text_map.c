#include "host/util/text_map.h"

#include "host/util/memory.h"

#include <libiberty/hashtab.h>

enum {
	FIRST_SIZE = 64
};

struct entry {
	uint32_t number;
	hashval_t hash;
	char text[];
};

static hashval_t hash_entry(const void *entry)
{
	return ((const struct entry *)entry)->hash;
}

static int entry_has_text(const void *entry, const void *text)
{
	return strcmp(((const struct entry *)entry)->text, text) == 0;
}

uint32_t *text_map_slot(struct text_map *map, const char *text)
{
	size_t size = strlen(text) + 1;
	hashval_t hash = iterative_hash(text, size, 0);

	if (!map->table)
		map->table = htab_create_alloc(FIRST_SIZE, hash_entry, entry_has_text, free,
		                               xcalloc, free);
	struct entry **slot =
		(struct entry **)htab_find_slot_with_hash(map->table, text, hash, INSERT);

	if (!*slot) {
		*slot = xcalloc(1, sizeof **slot + size);
		(*slot)->hash = hash;
		memcpy((*slot)->text, text, size);
		map->count++;
	}
	return &(*slot)->number;
}

void text_map_free(struct text_map *map)
{
	if (map->table)
		htab_delete(map->table);
	*map = (struct text_map){ 0 };
}
