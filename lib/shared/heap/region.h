/* Where the heap's memory comes from. All of it is zeroed; NULL means that there is none. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum {
	UNIT_SHIFT = 16,
	UNIT_BYTES = 1 << UNIT_SHIFT
};

enum region_use {
	USE_DENSE, /* all of it will be touched, so huge pages waste nothing */
	USE_SPARSE
};

extern _Atomic bool region_may_use_huge_pages;
/* Is told of each huge page shortly before its first use, with the slow lock held. May be NULL. */
extern void (*region_growth_listener)(const void *page);

/* Maps `size` bytes at a unit's boundary, with unused memory after them. */
char *map_units(size_t size, char **mapping, size_t *mapping_size);
/* Whole units, a few MiB at most, out of a bigger mapping. Call with the slow lock held. */
char *region_carve(size_t size, enum region_use use);
/* As pages_keep(), for what every heap call reads: on huge pages once the blocks are. */
void *region_keep_metadata(size_t size);
