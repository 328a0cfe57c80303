/* A hash table from texts to numbers. It keeps one copy of each text. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. */
struct text_map {
	struct htab *table;
	size_t count;
};

/* The text's number, added as 0 if it was absent. The pointer lasts as long as the map. */
uint32_t *text_map_slot(struct text_map *map, const char *text);
void text_map_free(struct text_map *map);
