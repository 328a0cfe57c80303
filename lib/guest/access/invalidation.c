#include "guest/access/invalidation.h"

#include "guest/access/backend.h"
#include "guest/access/lookup_table.h"

#include <sys/param.h>

void invalidate_copies(struct range range)
{
	/* A fragment that overlaps the range can be entered on either side of it. */
	struct range wider = { range.start - MIN(range.start, (uintptr_t)MAX_FRAGMENT_SOURCE),
		               range.end + MIN(UINTPTR_MAX - range.end,
		                               (uintptr_t)MAX_FRAGMENT_SOURCE) };

	code_cache_remove_range(range);
	lookup_table_remove_range(wider);
	exits_disconnect(wider);
}

void invalidate_all_copies(void)
{
	invalidate_copies((struct range){ 0, UINTPTR_MAX });
}
