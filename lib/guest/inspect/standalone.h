/* The library in a process that is not being recorded. */
#pragma once

#include "shared/base/options.h"

/* From HEAPTRACE_OPTIONS. A bad one ends the process. */
struct heap_options standalone_read_options(char *const environment[]);
/* Inside exit(), which then goes on. */
void standalone_exit(void);
