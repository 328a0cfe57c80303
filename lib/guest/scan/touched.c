#include "guest/scan/touched.h"

#include "shared/base/compiler.h"
#include "shared/system/kernel.h"

#include <sys/param.h>

enum {
	PAGEMAP_BATCH = 512
};

/* A run is visited whole, since an unaligned pointer may lie across two pages. */
struct range touched_visit(struct proc_file *pagemap, struct range range, size_t smallest,
                           void (*visit)(struct range range, void *context), void *context)
{
	uint64_t pages[PAGEMAP_BATCH] = { 0 };
	uintptr_t at = range.start;

	while (range.end - at >= smallest) {
		size_t count = MIN((range.end - at) / PAGE_BYTES, (size_t)PAGEMAP_BATCH);

		pagemap->offset = at / PAGE_BYTES * sizeof *pages;
		if (proc_read(pagemap, pages, count * sizeof *pages) !=
		    (long)(count * sizeof *pages))
			break;
		for (size_t i = 0; i < count; i++) {
			uintptr_t end = ROUND_UP(at + 1, PAGE_BYTES);

			if (!(pages[i] & PAGEMAP_PRESENT_OR_SWAPPED) || pages[i] & PAGEMAP_GUARD) {
				if (range.start < at)
					visit((struct range){ range.start, at }, context);
				range.start = end;
			}
			at = end;
		}
	}
	if (range.start < at)
		visit((struct range){ range.start, at }, context);
	/* So that the rest takes in such a pointer too. */
	range.start = MAX(range.start, at - (sizeof(uintptr_t) - 1));
	return range;
}
