/* A page that the process never touched holds no pointer, and reading it would cost a fault. */
#pragma once

#include "guest/scan/proc.h"

enum {
	/* Below this, reading the memory is as cheap as asking. */
	SMALLEST_PAGEMAP_RANGE = 64 << 10
};

/*
 * Visits each run of touched pages, until less than `smallest` is left of the range or the page map
 * cannot be read. Gives what is left.
 */
struct range touched_visit(struct proc_file *pagemap, struct range range, size_t smallest,
                           void (*visit)(struct range range, void *context), void *context);
