/* One line of progress on standard error: only on a terminal, and only once the work drags on. */
#pragma once

#include <stdint.h>

/* Cheap enough to call for every batch of events. From one thread at a time. */
void progress_show(const char *activity, uint64_t done, uint64_t total);
/* Wipes the line. Call it before printing anything else. */
void progress_clear(void);
