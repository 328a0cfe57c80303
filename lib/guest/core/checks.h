/* Checks of the whole heap while the other threads run. Call inside the runtime. */
#pragma once

#include "shared/base/vocabulary.h"

#include <stdbool.h>
#include <stddef.h>

struct check_result {
	size_t damaged;            /* blocks */
	bool has_unhandled_damage; /* new damage, which no hook of the program's has handled */
};

struct check_result checks_run(enum error_moment moment, uint32_t stack, bool may_abort);
/* For the option check-every. */
void checks_count_call(uint32_t stack);
