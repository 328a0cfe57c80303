/* The areas of another process's address space, from /proc/PID/maps or smaps. */
#pragma once

#include "host/util/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct memory_area {
	uint64_t start, end, offset;
	int protection;
	bool is_shared;
	bool is_file;     /* shared anonymous memory counts as one */
	const char *name; /* a path, "[stack]" and the like, or "" */
	/* From smaps alone. The anonymous part of a file's area is what has been written to. */
	uint64_t resident_bytes, anonymous_bytes;
};

struct memory_areas {
	ARRAY(struct memory_area) all; /* in address order; none if the file cannot be read */
	char *text;
};

/* `file` is "maps" or "smaps". */
struct memory_areas memory_areas_read(pid_t pid, const char *file);
void memory_areas_free(struct memory_areas *areas);
/* NULL if the address is not mapped. */
const struct memory_area *memory_areas_find(const struct memory_areas *areas, uint64_t address);
/* Whether it is the first thread's stack, or lies above a guard as those of other threads do. */
bool memory_area_is_stack(const struct memory_areas *areas, const struct memory_area *area);
