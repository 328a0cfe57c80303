#include "scan/scan.h"

#include "base/compiler.h"
#include "scan/epoll_roots.h"
#include "scan/faults.h"
#include "scan/roots.h"

enum mark {
	UNMARKED,
	REACHABLE,
	LOST_DIRECTLY,
	LOST_INDIRECTLY
};

struct marker {
	const struct scan *scan;
	struct range bounds; /* of all blocks: most words that are no pointers fail this test */
	PAGE_ARRAY(struct range) unread;
	struct scan_block leader; /* the lost block whose holdings are being followed */
	uint64_t last_linked;
	size_t unmarked;
	bool failed;
};

typedef void pointer_handler(struct marker *marker, const struct scan_block *target);

static ALWAYS_INLINE void each_pointer(struct marker *marker, struct range range,
                                       pointer_handler *handle)
{
	const struct block_set *blocks = marker->scan->blocks;
	uintptr_t low = marker->bounds.start;
	uintptr_t width = marker->bounds.end - low;
	const uintptr_t *end = (const uintptr_t *)ROUND_DOWN(range.end, sizeof *end);
	struct scan_block target;

	for (const uintptr_t *at = (const uintptr_t *)ROUND_UP(range.start, sizeof *at); at < end;
	     at++)
		if (*at - low <= width && blocks->find(blocks, at, &target))
			handle(marker, &target);
}

static struct range contents(const struct scan_block *block)
{
	return (struct range){ block->start, block->start + block->size };
}

static void mark_and_queue(struct marker *marker, const struct scan_block *block, enum mark mark)
{
	marker->scan->blocks->set_mark(block, mark);
	marker->unmarked--;
	if (block->size >= sizeof(uintptr_t) && !page_array_push(&marker->unread, contents(block)))
		marker->failed = true;
}

static void read_queued(struct marker *marker, void (*read)(struct range, void *))
{
	while (marker->unread.count)
		faults_read(marker->unread.items[--marker->unread.count], read, marker);
}

static void reach(struct marker *marker, const struct scan_block *target)
{
	if (target->mark == UNMARKED)
		mark_and_queue(marker, target, REACHABLE);
}

static void read_reachable(struct range range, void *context)
{
	struct marker *marker = context;

	if (marker->unmarked)
		each_pointer(marker, range, reach);
}

static void read_root(struct range range, void *marker)
{
	faults_read(range, read_reachable, marker);
}

static void note_block(const struct scan_block *block, void *context)
{
	struct marker *marker = context;

	if (block->start < marker->bounds.start)
		marker->bounds.start = block->start;
	if (block->start + block->size > marker->bounds.end)
		marker->bounds.end = block->start + block->size;
	marker->unmarked++;
	if (block->is_root)
		mark_and_queue(marker, block, REACHABLE);
}

/* An earlier leader that this one holds becomes indirect too; in a ring the leader stays direct. */
static void hold(struct marker *marker, const struct scan_block *target)
{
	if (target->mark == UNMARKED)
		mark_and_queue(marker, target, LOST_INDIRECTLY);
	else if (target->mark == LOST_DIRECTLY && target->start != marker->leader.start)
		marker->scan->blocks->set_mark(target, LOST_INDIRECTLY);
}

static void read_held(struct range range, void *marker)
{
	each_pointer(marker, range, hold);
}

static void lead_if_unmarked(const struct scan_block *block, void *context)
{
	struct marker *marker = context;

	if (block->mark != UNMARKED || !block->request)
		return;
	marker->leader = *block;
	mark_and_queue(marker, block, LOST_DIRECTLY);
	read_queued(marker, read_held);
}

static bool is_lost(const struct scan_block *block)
{
	return block->request && block->mark >= LOST_DIRECTLY;
}

static void report_if_lost(const struct scan_block *block, void *context)
{
	const struct marker *marker = context;

	if (is_lost(block))
		marker->scan->lost(block->request, block->mark == LOST_INDIRECTLY);
}

static void link_to(struct marker *marker, const struct scan_block *target)
{
	if (!is_lost(target) || target->request == marker->leader.request ||
	    target->request == marker->last_linked)
		return;
	marker->last_linked = target->request;
	marker->scan->link(marker->leader.request, target->request);
}

static void read_links(struct range range, void *marker)
{
	each_pointer(marker, range, link_to);
}

static void report_links(const struct scan_block *block, void *context)
{
	struct marker *marker = context;

	if (!is_lost(block))
		return;
	marker->leader = *block;
	marker->last_linked = 0;
	faults_read(contents(block), read_links, marker);
}

static void clear_mark(const struct scan_block *block, void *context)
{
	const struct marker *marker = context;

	marker->scan->blocks->set_mark(block, UNMARKED);
}

bool scan_run(const struct scan *scan)
{
	const struct block_set *blocks = scan->blocks;
	struct marker marker = { .scan = scan, .bounds = { UINTPTR_MAX, 0 } };

	faults_begin();
	blocks->each(blocks, note_block, &marker);
	if (marker.unmarked)
		roots_visit(scan, read_root, &marker);
	read_queued(&marker, read_reachable);
	if (marker.unmarked)
		epoll_roots_visit(read_root, &marker);
	read_queued(&marker, read_reachable);
	if (marker.unmarked && !marker.failed) {
		blocks->each(blocks, lead_if_unmarked, &marker);
		blocks->each(blocks, report_if_lost, &marker);
		blocks->each(blocks, report_links, &marker);
	}
	if (!scan->is_last)
		blocks->each(blocks, clear_mark, &marker);
	faults_end();
	pages_unmap(marker.unread.items);
	return !marker.failed;
}
