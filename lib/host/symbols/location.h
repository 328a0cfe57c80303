/* What a code address stands for in the source. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct symbol_location {
	const char *function;  /* demangled, or NULL */
	const char *symbol;    /* mangled, or NULL where it is the same as `function` */
	const char *file_name; /* as the compiler was given it, or NULL */
	const char *file_path; /* absolute if the compiler's folder is known; NULL with the name */
	uint32_t line;
	uint32_t column; /* or 0 */
	bool is_clone;   /* its symbol has a suffix such as .constprop.0 */
};
