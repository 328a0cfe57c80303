/* Stops a debugger. */
#pragma once

#include "shared/heap/heap.h"

/* Whether a debugger, or a handler of the program's, would take a SIGTRAP. */
bool breakpoint_is_handled(void);
/* At the request that the option `break` names. Without a debugger it says where that is. */
void breakpoint_at_request(const struct heap_request *request);
