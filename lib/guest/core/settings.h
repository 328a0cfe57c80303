/* What the runtime is to do in this process. Set as it starts; the API may change the options. */
#pragma once

#include "shared/base/options.h"

struct settings {
	bool is_active;   /* else every call is passed on untouched */
	bool is_debug;    /* blocks come from the debug heap, not from the program's allocator */
	bool is_attached; /* the process was running before the runtime came */
	struct heap_options options;
};

extern struct settings settings;
