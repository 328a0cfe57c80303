/* A copy of the headers of live blocks and pieces. Call inside the runtime. */
#pragma once

#include "guest/scan/stop_world.h"
#include "shared/heap/heap.h"

/* Starts zeroed, but for `after`. */
struct census {
	uint64_t after;                       /* only later requests are taken */
	PAGE_ARRAY(struct heap_block) blocks; /* in request order */
	bool failed;
};

/* Both are false if they could not be done. Free the census in either case. */
bool census_of_live(struct census *census);
/* Those that no pointer reaches, with the calling thread at `position`. */
bool census_of_lost(struct census *census, const struct thread_position *position);
void census_free(struct census *census);

/* Lists the blocks on standard error as leaks, those from one stack together. */
void census_print_leaks(struct census *census);
