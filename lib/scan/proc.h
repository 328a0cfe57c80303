/* Reads /proc without allocating or touching errno. */
#pragma once

#include "base/pages.h"

struct mapping {
	struct range range;
	bool readable, writable, shared;
	const char *name; /* "" if it has none */
};

struct mapping_list {
	char *text;
	PAGE_ARRAY(struct mapping) all; /* in address order */
};

/* False if /proc cannot be read, or without memory. Free the list in either case. */
bool mappings_read(struct mapping_list *list);
void mappings_free(struct mapping_list *list);
const struct mapping *mappings_find(const struct mapping_list *list, uintptr_t address);

/* Reads /proc/self/task/TID/NAME as a string, as far as it fits. */
bool proc_read_task(int tid, const char *name, char *text, size_t size);
/* Stops, and gives false, if the list cannot be read or `visit` gives false. */
bool proc_each_task(bool (*visit)(int tid, void *context), void *context);

/* Reads digits in that base, after "0x" if it is there, and moves `*text` past them. */
uint64_t proc_number(const char **text, unsigned base);
