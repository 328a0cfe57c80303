/* What only libheaptrace.a has, so the functions are weak. */
#pragma once

#include "shared/system/pages.h"

/* What the linker put after the archive: the C and C++ libraries. */
struct archive_tail {
	struct range code[2], data[3];
};

/* False unless the program is fully static. */
__attribute__((weak, visibility("hidden"))) bool archive_find_tail(struct archive_tail *tail);
