/*
 * heaptrace's own memory inside the user's process: zeroed, fenced by inaccessible pages so that
 * no overflow reaches it, and listed so that the leak scan passes over it. NULL without memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	HUGE_PAGE_BYTES = 2 << 20
};

struct range {
	uintptr_t start, end;
};

static inline bool range_holds(struct range range, uintptr_t address)
{
	return address - range.start < range.end - range.start;
}

/* For finding the lowest of several parts that overlap `within`. */
static inline void range_take_if_lower(struct range *lowest, struct range part, struct range within)
{
	if (part.end > within.start && part.start < lowest->start && part.start < part.end)
		*lowest = part;
}

void *pages_map(size_t size);
/* For what is touched all over, and so loses nothing by huge pages. */
void *pages_map_dense(size_t size);
/* For a hash table, each of whose pages would fault twice: when it is probed, and when written. */
void pages_populate(void *memory, size_t size);
void pages_unmap(void *memory);
/* Keeps the contents and may move. On failure `memory` stays valid; it may be NULL. */
void *pages_resize(void *memory, size_t size);
/* For what is never given back. Aligned to a cache line, and to a page if at least that big. */
void *pages_keep(size_t size);

/* These mappings, ended by an empty one. The recorder reads them, to tell heaptrace's share. */
const struct range *pages_table(void);
/* The lowest of these mappings that ends above `address`. Call with the slow lock held. */
bool pages_next(uintptr_t address, struct range *found);

/* A growing array on such memory. Starts zeroed. */
#define PAGE_ARRAY(type)                                                                           \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

bool page_array_grow(void *items, size_t *capacity, size_t item_size);

/* False without memory. */
#define page_array_push(array, ...)                                                                \
	(((array)->count < (array)->capacity ||                                                    \
	  page_array_grow(&(array)->items, &(array)->capacity,                                     \
	                  sizeof(__typeof__((array)->items[0])))) &&                               \
	 ((array)->items[(array)->count++] = (__VA_ARGS__), true))
