#include "shared/system/fork_wipe.h"

#include "shared/system/kernel.h"
#include "shared/system/pages.h"

static PAGE_ARRAY(struct range) by_hand;
/* A page that a fork leaves out. Unlike the pid, it does not change in a child of vfork. */
static void *witness;

static void map_witness(void)
{
	void *page = kernel_map(PAGE_BYTES, PROT_READ);

	kernel_call(SYS_madvise, page, PAGE_BYTES, MADV_DONTFORK);
	witness = page;
}

void fork_wipe_add(void *pages, size_t size)
{
	struct range range = { (uintptr_t)pages, (uintptr_t)pages + size };

	if (kernel_call(SYS_madvise, pages, size, MADV_WIPEONFORK) < 0 &&
	    page_array_push(&by_hand, range) && !witness)
		map_witness();
}

void fork_wipe_in_child(void)
{
	if (!witness)
		return;
	for (const struct range *range = by_hand.items; range < by_hand.items + by_hand.count;
	     range++)
		kernel_call(SYS_madvise, range->start, range->end - range->start, MADV_DONTNEED);
	map_witness();
}

void fork_wipe_if_due(void)
{
	if (witness && !kernel_page_is_readable((uintptr_t)witness))
		fork_wipe_in_child();
}
