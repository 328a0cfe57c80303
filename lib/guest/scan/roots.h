/* The memory that the program can read without going through a block. */
#pragma once

#include "guest/scan/scan.h"

/* Visits writable memory and registers, less the heap, dead stack frames and heaptrace's own. */
void roots_visit(const struct leak_scan *scan, void (*visit)(struct range range, void *context),
                 void *context);
