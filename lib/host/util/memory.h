/* libiberty's allocators, which end the process when memory runs out, and a growing array. */
#pragma once

#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/libiberty.h>

/* Starts zeroed. Growing moves the items. */
#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

/* Each ARRAY() is a type of its own; this one can be passed to a function. */
typedef ARRAY(const char *) text_array;

static inline void *array_grown(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	if (needed <= *capacity)
		return items;
	*capacity = needed > 2 * *capacity ? needed : 2 * *capacity;
	return xrealloc(items, *capacity * item_size);
}

#define array_reserve(array, needed)                                                               \
	((array)->items = array_grown((array)->items, &(array)->capacity, needed,                  \
	                              sizeof(__typeof__((array)->items[0]))))

#define array_push(array, ...)                                                                     \
	(array_reserve(array, (array)->count + 1), (array)->items[(array)->count] = (__VA_ARGS__), \
	 (void)(array)->count++)

#define array_free(array) (free((array)->items), (void)memset(array, 0, sizeof *(array)))
