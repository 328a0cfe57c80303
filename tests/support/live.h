/* Tests of a running program. The functions that the steps may use are in tests/scripts/live.sh. */
#pragma once

#include "shell.h"

#define LIVE ". live.sh; "

/* Records ./app with `options` and takes the steps. Then the program must end well with its input.
 */
static inline struct outcome run_live(const char *options, const char *steps)
{
	return run_expecting(0, LIVE "start_app %s; %s; finish", options, steps);
}
