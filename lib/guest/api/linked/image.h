/* The executable that holds libheaptrace.a. */
#pragma once

#include "shared/system/pages.h"

/* Whether it runs without the loader. */
bool image_is_static(void);
/* Of all its segments, if it is static. */
struct range image_extent(void);
/* Of its thread-local variables, in the calling thread. */
uintptr_t image_tls_end(void);
