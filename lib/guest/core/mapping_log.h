/* Logs the anonymous memory that the program maps for itself. */
#pragma once

#include "shared/session/entry.h"
#include "shared/system/cpu.h"

/* False for an allocator's calls, and for an unmapping that cannot concern a logged mapping. */
bool mapping_log_wants(struct call_site site, enum mapping_step step);
/* Leaves errno alone. */
void mapping_log(struct call_site site, enum mapping_step step, const void *start, size_t size);
