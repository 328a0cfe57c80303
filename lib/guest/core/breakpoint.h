/* Stops a debugger. */
#pragma once

#include "shared/heap/heap.h"

/* Whether a debugger, or a handler of the program's, would take a SIGTRAP. */
bool breaking_is_awaited(void);
/* At the request that the option `break` names. Without a debugger it says where that is. */
void break_at_request(const struct heap_request *request);
