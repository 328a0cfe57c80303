/* The allocator that the program would use without us. Release mode runs on it. */
#pragma once

#include "shared/base/vocabulary.h"
#include "shared/system/glibc.h"

#include <stdbool.h>
#include <stddef.h>

struct link_map;

struct next_allocator {
	void *(*malloc)(size_t size);
	void (*free)(void *pointer);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *pointer, size_t size);
	int (*posix_memalign)(void **result, size_t alignment, size_t size);
	size_t (*usable_size)(void *pointer);
	bool knows_sizes; /* else usable_size is glibc's, which may not know these blocks */
	bool is_glibc;
	bool spare_bytes_are_used; /* the program has asked how much more than its request a block
	                              holds */
	/* Says which call of this allocator the program uses that we cannot follow; else "". */
	char coverage_gap[256];
	const struct link_map *module;
};

extern struct next_allocator next_allocator;

enum {
	HEAP_CALL_NAMES = 10
};

/* The functions that an allocator replaces. */
extern const char *const heap_call_names[HEAP_CALL_NAMES];

/* Looks in `map` and the modules after it. */
void next_start(const struct link_map *map);

/* Sends those who would find libc's allocator by other ways to ours. */
void next_redirect_libc(void);
/* NULL with errno set, on failure. */
void *next_allocate_aligned(size_t size, unsigned alignment_log2);

/* malloc_usable_size, on the program's behalf. */
size_t next_usable_size(void *pointer);
