/* The heap's options, and the one table behind the command line and HEAPTRACE_OPTIONS. */
#pragma once

#include "shared/base/option_table.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum guard_style {
	GUARD_AUTO,        /* the default, which is guard bytes */
	GUARD_BYTES,       /* no page guards */
	GUARD_PAGE,        /* an inaccessible page after each block */
	GUARD_PAGE_BEFORE, /* an inaccessible page before each block */
	GUARD_WATCH        /* for one block: as GUARD_PAGE, and its memory is never used again */
};

struct heap_options {
	uint64_t quarantine_bytes;
	uint64_t break_at, fail_at, watch; /* request IDs; 0 for none */
	uint64_t fail_stack;               /* its first request fails (session/stack_key.h); or 0 */
	uint64_t check_every;              /* calls between checks of the whole heap; 0 for never */
	enum guard_style guard;
	uint8_t fill;
	bool abort_on_error;
	bool checks_access; /* every load and store is checked as it is made */
	bool list_leaks;    /* at exit, when the library runs without the recorder */
};

#define HEAP_OPTIONS_DEFAULT                                                                       \
	{                                                                                          \
		.quarantine_bytes = 20 << 20, .guard = GUARD_AUTO, .fill = 0xCC,                   \
		.checks_access = true                                                              \
	}

/* Its settings are a struct heap_options. */
extern const struct option_spec heap_option_table[];

/* Sets one option by name. Returns NULL, or what was expected instead. From one thread only. */
const char *heap_option_set(struct heap_options *options, const char *name, const char *value);
