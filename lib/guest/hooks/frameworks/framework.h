/* What is known of one test framework. */
#pragma once

#include "guest/core/suite_log.h"

#include <stddef.h>

enum {
	MAX_FRAMEWORK_SYMBOLS = 3
};

struct rebinding {
	const char *name;
	void *replacement;
};

struct framework {
	/* An executable that holds it imports both, so no other's symbol table need be read. */
	const char *imports[2];
	const char *symbols[MAX_FRAMEWORK_SYMBOLS];
	size_t required;                    /* how many of them, from the first, must be there */
	void **addresses;                   /* receives theirs; or NULL */
	const struct rebinding *rebindings; /* ended by a row of zeroes */
};

extern const struct framework googletest_framework, catch2_framework, doctest_framework;
extern const struct framework check_framework, cmocka_framework;
