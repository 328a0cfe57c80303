/* What an import made of its log. */
#pragma once

#include <stdint.h>

struct import_summary {
	const char *format;
	uint64_t allocations, frees;
	uint64_t foreign_frees;
	uint64_t implied_frees; /* of blocks whose address was allocated again */
	uint64_t ignored_lines; /* past the end that a header states */
	char *cut;              /* a sentence if the log is incomplete, else NULL; the caller's */
};
