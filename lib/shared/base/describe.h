/* The one wording of a heap error, shared by the recorder, the library and the reports. */
#pragma once

#include "shared/base/finding_kinds.h"

#include <stddef.h>

enum {
	ERROR_TEXT_SIZE = 192
};

/* "bytes 40..42 written past the end of a 40-byte block". Allocates nothing. */
void describe_error(const struct heap_error *error, char text[ERROR_TEXT_SIZE]);
