#include "host/util/multimap.h"

struct multimap_link *multimap_head(const struct multimap *map, uint64_t key)
{
	const uint64_t *head = id_map_find(&map->heads, key);

	return head ? &map->links.items[*head] : NULL;
}

uint32_t multimap_count(const struct multimap *map, uint64_t key)
{
	const struct multimap_link *head = multimap_head(map, key);

	return head ? head->value : 0;
}

void multimap_add(struct multimap *map, uint64_t key, uint32_t value)
{
	array_reserve(&map->links, map->links.count + 2);
	struct multimap_link *head = multimap_head(map, key);

	if (!head) {
		*id_map_slot(&map->heads, key) = map->links.count;
		head = &map->links.items[map->links.count++];
		*head = (struct multimap_link){ 0 };
	} else if (head->next && map->links.items[head->next].value == value) {
		return;
	}
	map->links.items[map->links.count] = (struct multimap_link){ value, head->next };
	head->next = (uint32_t)map->links.count++;
	head->value++;
}

void multimap_free(struct multimap *map)
{
	id_map_free(&map->heads);
	array_free(&map->links);
}
