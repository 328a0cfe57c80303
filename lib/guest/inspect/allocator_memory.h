/* Tells the memory that jemalloc and its like map for themselves from the program's own. */
#pragma once

#include "shared/system/pages.h"

/* The code at `caller` has mapped that memory; NULL if it is being unmapped. */
void allocator_memory_note_mapping(const void *start, size_t size, const void *caller);
void allocator_memory_note_break(uintptr_t before, uintptr_t after, const void *caller);

/* The lowest such mapping that overlaps `range`. Call with the slow lock held. */
bool allocator_memory_first(struct range range, struct range *found);
/* What the program itself took by moving the break, in address order. Likewise under the lock. */
const struct range *allocator_memory_program_breaks(size_t *count);
