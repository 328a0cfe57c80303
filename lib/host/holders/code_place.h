/* An address in a module, with all that is needed to name it on another thread. */
#pragma once

#include "host/symbols/symbols.h"

struct code_place {
	struct symbol_file *file; /* or NULL */
	const char *module;       /* its path; or NULL */
	uint64_t address;
	bool is_source_line; /* no code, but only a __FILE__ and a __LINE__ */
	bool is_libc, is_heaptrace, is_executable;
};
