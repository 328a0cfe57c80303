/* C++'s operators new and delete. */
#pragma once

#include "shared/system/cpu.h"

#include <stddef.h>

/* Sends those who would find the C++ library's operators by other ways to ours. */
void operators_redirect_library(void);
/* Plain new or new[], whoever defines it, as if called from `site`. It may throw. */
void *operators_new(struct call_site site, size_t size, bool is_array);
