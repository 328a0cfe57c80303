/* libiberty's allocators end the process when memory runs out. The library has its own. */
#pragma once

#include <stdbool.h>

/* False if `work` was abandoned at an allocation; what it had in hand is then lost. */
bool run_while_memory_lasts(void (*work)(void *context), void *context);
