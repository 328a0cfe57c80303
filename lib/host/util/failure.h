/* Why a call failed, as one line for cmd/ to print. */
#pragma once

#include "shared/base/compiler.h"

#include <stdbool.h>

struct failure {
	char message[1024];
};

/* Stores the message and returns false, for `return failure_set(...)`. */
PRINTF_LIKE(2) bool failure_set(struct failure *failure, const char *format, ...);
