/* Tells which root each of a graph's root words belongs to. */
#pragma once

#include "host/holders/block_graph.h"
#include "host/holders/code_place.h"
#include "host/holders/roots.h"

/* As struct root_region. */
struct named_region {
	uint64_t start, end;
	enum root_use use;
	uint32_t tid;
	struct code_place place;
};

typedef ARRAY(struct named_region) region_array;

/*
 * Replaces each of `root_words` by its root's number. `is_urgent` is as in a variable_query. Free
 * the result with roots_free().
 */
root_array roots_name(struct block_graph *graph, const region_array *regions, bool is_urgent);
void roots_free(root_array *roots);
