/* Address ranges, which may nest and overlap, and the look-up of all that hold an address. */
#pragma once

#include "host/util/memory.h"

#include <stdint.h>

struct address_range {
	uint64_t start, end;
	uint32_t value;
	uint32_t enclosing; /* once sorted: 1 + the index of the last earlier range open at `start`
	                     */
};

/* Starts zeroed. All ranges are added before the first look-up. */
struct range_table {
	ARRAY(struct address_range) ranges;
	ARRAY(uint32_t) found;
	size_t lookups;
};

void range_table_add(struct range_table *table, uint64_t start, uint64_t end, size_t value);
/* Fills `found` with the values of the ranges that hold `address`, in no particular order. */
void range_table_find(struct range_table *table, uint64_t address);
void range_table_free(struct range_table *table);
