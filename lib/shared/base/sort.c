#include "shared/base/sort.h"

#include <string.h>

/* Shell's sort: what it is given here is mostly in order already. */
void sort_in_place(void *items, size_t count, size_t size,
                   int (*compare)(const void *, const void *))
{
	_Alignas(max_align_t) char moving[SORT_LARGEST_ITEM];
	char *first = items;

	for (size_t gap = count; gap > 1;) {
		gap = gap * 4 / 9 | 1;
		for (size_t i = gap; i < count; i++) {
			size_t at = i;

			memcpy(moving, first + i * size, size);
			for (; at >= gap && compare(first + (at - gap) * size, moving) > 0;
			     at -= gap)
				memcpy(first + at * size, first + (at - gap) * size, size);
			memcpy(first + at * size, moving, size);
		}
	}
}
