#include "guest/inspect/census.h"

#include "guest/access/access.h"
#include "guest/core/pools.h"
#include "guest/core/print.h"
#include "guest/inspect/leaks.h"
#include "shared/base/sort.h"
#include "shared/system/slow_lock.h"

#include <inttypes.h>
#include <stdlib.h>

/* Under the slow lock. */
static struct census *being_scanned;

static void take_block(const struct heap_block *block, void *context)
{
	struct census *census = context;

	if (block->request > census->after)
		census->failed |= !page_array_push(&census->blocks, *block);
}

static int by_request(const void *left, const void *right)
{
	const struct heap_block *one = left;
	const struct heap_block *other = right;

	return (one->request > other->request) - (one->request < other->request);
}

static int by_stack(const void *left, const void *right)
{
	const struct heap_block *one = left;
	const struct heap_block *other = right;

	if (one->stack == other->stack)
		return by_request(left, right);
	return one->stack < other->stack ? -1 : 1;
}

static void sort(struct census *census, int (*compare)(const void *, const void *))
{
	static_assert(sizeof(struct heap_block) <= SORT_LARGEST_ITEM, "it is sorted in place");
	sort_in_place(census->blocks.items, census->blocks.count, sizeof(struct heap_block),
	              compare);
}

bool census_of_live(struct census *census)
{
	slow_lock();
	heap_walk(take_block, census);
	pools_walk(take_block, census);
	slow_unlock();
	sort(census, by_request);
	return !census->failed;
}

static void mark_lost(const struct scan_block *lost, bool indirect)
{
	struct heap_block *block = bsearch(&(struct heap_block){ .request = lost->request },
	                                   being_scanned->blocks.items, being_scanned->blocks.count,
	                                   sizeof *block, by_request);

	(void)indirect;
	if (block)
		block->scan_mark = 1;
}

bool census_of_lost(struct census *census, const struct thread_position *position)
{
	struct stopped_threads world;
	size_t kept = 0;

	/* The scan recovers from its own faults, behind the back of the copied code. */
	access_leave();
	slow_lock();
	being_scanned = census;
	bool done = leaks_stop_world(&world, position) && census_of_live(census) &&
	            (!census->blocks.count || leaks_find(&world, mark_lost));

	resume_world(&world);
	slow_unlock();
	access_enter();
	for (size_t i = 0; i < census->blocks.count; i++)
		if (census->blocks.items[i].scan_mark)
			census->blocks.items[kept++] = census->blocks.items[i];
	census->blocks.count = kept;
	return done;
}

void census_free(struct census *census)
{
	pages_unmap(census->blocks.items);
}

void census_print_leaks(struct census *census)
{
	const struct heap_block *end = census->blocks.items + census->blocks.count;

	sort(census, by_stack);
	for (const struct heap_block *next, *first = census->blocks.items; first < end;
	     first = next) {
		uint64_t bytes = 0;

		for (next = first; next < end && next->stack == first->stack; next++)
			bytes += next->size;
		if (next == first + 1) {
			print_block("leak", first);
			continue;
		}
		print_line("leak: %" PRIu64
		           " bytes in %td blocks from %s (the first is request %" PRIu64 ")",
		           bytes, next - first, call_name(first->call), first->request);
		print_stack("allocated at", first->stack);
	}
}
