/* Arrays with an entry for each of millions of blocks. */
#pragma once

#include <stddef.h>

/* As xcalloc(), but on huge pages: faults on small ones would cost more than the work does. */
void *big_array(size_t count, size_t item_size);

/* For an ARRAY() that is still empty. */
#define big_array_reserve(array, needed)                                                           \
	((array)->capacity = (needed),                                                             \
	 (array)->items = big_array((array)->capacity, sizeof(__typeof__((array)->items[0]))))
