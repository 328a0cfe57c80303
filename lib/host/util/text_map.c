#include "host/util/text_map.h"

#include "host/util/memory.h"

#include <libiberty/hashtab.h>

enum {
	FIRST_SIZE = 64
};

struct entry {
	uint32_t number;
	char text[];
};

static hashval_t hash_entry(const void *entry)
{
	return htab_hash_string(((const struct entry *)entry)->text);
}

static int entry_has_text(const void *entry, const void *text)
{
	return strcmp(((const struct entry *)entry)->text, text) == 0;
}

uint32_t *text_map_slot(struct text_map *map, const char *text)
{
	if (!map->table)
		map->table = htab_create_alloc(FIRST_SIZE, hash_entry, entry_has_text, free,
		                               xcalloc, free);
	struct entry **slot = (struct entry **)htab_find_slot_with_hash(
		map->table, text, htab_hash_string(text), INSERT);

	if (!*slot) {
		size_t size = strlen(text) + 1;

		*slot = xcalloc(1, sizeof **slot + size);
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
