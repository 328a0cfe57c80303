/* Sorting for code inside the user's process, where qsort would allocate. */
#pragma once

#include <stddef.h>

enum {
	SORT_LARGEST_ITEM = 64
};

void sort_in_place(void *items, size_t count, size_t size,
                   int (*compare)(const void *, const void *));
