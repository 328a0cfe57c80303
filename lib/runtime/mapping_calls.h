/* Tells the memory that jemalloc and its like map for themselves from the program's own. */
#pragma once

#include "base/pages.h"

void mapping_calls_start(void);
/* The lowest such mapping that overlaps `range`. Call with the slow lock held. */
bool mapping_calls_first_allocators(struct range range, struct range *found);
