/* Decides which of a run's findings were caused by its failed allocation. */
#pragma once

#include "host/sweep/observation.h"

struct trial {
	const struct observation *clean, *seen;
	const char *command; /* that repeats it */
	double hung_seconds; /* the limit that it ran into, or 0 */
};

/* Adds them to the result, with what the run left unmeasured. Returns how many there are. */
size_t blame_trial(struct result *result, const struct trial *trial);
