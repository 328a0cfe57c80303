/* A hash table from 64-bit keys, which are never 0, to lists of numbers. The newest comes first. */
#pragma once

#include "host/util/id_map.h"
#include "host/util/memory.h"

struct multimap_link {
	uint32_t value;
	uint32_t next; /* an index in `links`, or 0 */
};

/* Starts zeroed. */
struct multimap {
	struct id_map heads; /* the index of a link whose value counts the list that follows it */
	ARRAY(struct multimap_link) links;
};

/* Does nothing if `value` is the key's newest already. */
void multimap_add(struct multimap *map, uint64_t key, uint32_t value);
/* How many values the key was ever given. */
uint32_t multimap_count(const struct multimap *map, uint64_t key);
/* The link before the key's first. Setting a link's `next` removes values. */
struct multimap_link *multimap_head(const struct multimap *map, uint64_t key);
void multimap_free(struct multimap *map);

/* NULL after the last, and for NULL. */
static inline struct multimap_link *multimap_next(const struct multimap *map,
                                                  const struct multimap_link *link)
{
	return link && link->next ? &map->links.items[link->next] : NULL;
}
