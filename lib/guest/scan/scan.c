#include "guest/scan/scan.h"

#include "guest/scan/faults.h"
#include "guest/scan/kernel_roots.h"
#include "guest/scan/touched.h"
#include "shared/base/compiler.h"
#include "shared/system/cpu.h"
#include "shared/system/slow_lock.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

enum mark {
	UNMARKED,
	REACHABLE,
	LOST_DIRECTLY,
	LOST_INDIRECTLY,
	MARK_COUNT
};

static_assert(MARK_COUNT <= 1 << 3, "a block set keeps three bits for each block");

enum {
	/* Blocks are aligned to this, which leaves a pointer's low bits free for a tag. */
	LOW_TAG_VALUES = 16,
	POINTER_BYTES = 6 /* below any tag */
};

/* Blocks that are marked, but have not been read. */
struct block_queue {
	PAGE_ARRAY(struct range) contents;
	PAGE_ARRAY(uint32_t) numbers; /* in the graph, while one is being written */
};

struct marker {
	const struct leak_scan *scan;
	struct range bounds; /* of all blocks: most words that are no pointers fail this test */
	struct block_queue unread, unread_pieces;
	PAGE_ARRAY(struct scan_block) root_blocks;
	struct graph_writer *graph; /* NULL unless the pointers at hand belong in it */
	uintptr_t pointer;          /* where the one that is being handled lies */
	uint64_t bytes;             /* of all blocks */
	struct proc_file pagemap;   /* has no name until a big block needs it */
	bool reads_piece;
	bool looks_widely; /* also for pointers that are unaligned, or have a tag in their top bits
	                    */
	scan_visitor *visit;
	struct scan_block leader; /* the directly lost block whose pointers are being followed */
	uint64_t last_linked;
	size_t block_count, inherited_count;
	/* The scan goes on while any block with a request from here up is unmarked. */
	uint64_t first_sought;
	size_t unmarked; /* of those */
	bool found_lost, failed;
};

typedef void pointer_handler(struct marker *marker, const struct scan_block *target);

static bool is_sought(const struct marker *marker, const struct scan_block *block)
{
	return block->request >= marker->first_sought;
}

static void set_mark(const struct marker *marker, const struct scan_block *block, unsigned mark)
{
	(block->is_piece ? marker->scan->pieces : marker->scan->blocks)->set_mark(block, mark);
}

static void visit_piece(const struct scan_block *block, void *context)
{
	struct marker *marker = context;
	struct scan_block piece = *block;

	piece.is_piece = true;
	marker->visit(&piece, marker);
}

static void each_block(struct marker *marker, scan_visitor *visit)
{
	const struct leak_scan *scan = marker->scan;

	scan->blocks->each(scan->blocks, visit, marker);
	marker->visit = visit;
	if (scan->pieces)
		scan->pieces->each(scan->pieces, visit_piece, marker);
}

/* The lowest byte that is the same in all addresses of the range, and not 0; or POINTER_BYTES. */
static unsigned telling_byte(struct range range)
{
	unsigned byte = 0;

	while (byte < POINTER_BYTES &&
	       ((range.start ^ range.end) >> 8 * byte || !(uint8_t)(range.start >> 8 * byte)))
		byte++;
	return byte;
}

/*
 * A pointer that is unaligned or tagged counts only if it leads to the start of a block. Else the
 * many more words that are tried here would hide real leaks.
 */
static NOINLINE void each_pointer_widely(struct marker *marker, struct range range, bool to_pieces,
                                         pointer_handler *handle)
{
	const struct block_set *blocks = to_pieces ? marker->scan->pieces : marker->scan->blocks;
	uintptr_t low = marker->bounds.start;
	uintptr_t width = marker->bounds.end - low;
	unsigned telling = telling_byte(marker->bounds);
	struct scan_block target;
	uintptr_t word;

	for (uintptr_t at = range.start; at + sizeof word <= range.end; at++) {
		if (telling < POINTER_BYTES) {
			const char *found =
				memchr((const char *)at + telling, (uint8_t)(low >> 8 * telling),
			               range.end - at - (sizeof word - 1));

			if (!found)
				return;
			at = (uintptr_t)found - telling;
		}
		memcpy(&word, (const void *)at, sizeof word);
		if (likely(cpu_without_tag(word) - low > width))
			continue;
		uintptr_t address = cpu_without_tag(word);
		bool is_aligned = at % sizeof word == 0;
		bool is_plain = is_aligned && address == word;

		if (!blocks->find(blocks, is_plain ? (const uintptr_t *)at : &address, &target) ||
		    (!is_plain && address - target.start >= (is_aligned ? LOW_TAG_VALUES : 1)))
			continue;
		target.is_piece = to_pieces;
		marker->pointer = at;
		handle(marker, &target);
	}
}

static ALWAYS_INLINE void each_pointer_to(struct marker *marker, struct range range, bool to_pieces,
                                          pointer_handler *handle)
{
	const struct block_set *blocks = to_pieces ? marker->scan->pieces : marker->scan->blocks;
	uintptr_t low = marker->bounds.start;
	uintptr_t width = marker->bounds.end - low;
	const uintptr_t *end = (const uintptr_t *)ROUND_DOWN(range.end, sizeof *end);
	struct scan_block target;

	if (unlikely(marker->looks_widely)) {
		each_pointer_widely(marker, range, to_pieces, handle);
		return;
	}
	for (const uintptr_t *at = (const uintptr_t *)ROUND_UP(range.start, sizeof *at); at < end;
	     at++)
		if (*at - low <= width && blocks->find(blocks, at, &target)) {
			target.is_piece = to_pieces;
			marker->pointer = (uintptr_t)at;
			handle(marker, &target);
		}
}

static NOINLINE void each_pointer_around_pieces(struct marker *marker, struct range range,
                                                pointer_handler *handle)
{
	const struct block_set *pieces = marker->scan->pieces;

	while (range.start < range.end) {
		struct range hole;

		if (marker->reads_piece || !pieces->first_hole(pieces, range, &hole))
			hole = (struct range){ range.end, range.end };
		each_pointer_to(marker, (struct range){ range.start, hole.start }, false, handle);
		each_pointer_to(marker, (struct range){ range.start, hole.start }, true, handle);
		range.start = hole.end;
	}
}

static ALWAYS_INLINE void each_pointer(struct marker *marker, struct range range,
                                       pointer_handler *handle)
{
	if (unlikely(marker->scan->pieces))
		each_pointer_around_pieces(marker, range, handle);
	else
		each_pointer_to(marker, range, false, handle);
}

static struct range contents(const struct scan_block *block)
{
	return (struct range){ block->start, block->start + block->size };
}

static void mark_and_queue(struct marker *marker, const struct scan_block *block, enum mark mark)
{
	struct block_queue *queue = block->is_piece ? &marker->unread_pieces : &marker->unread;

	set_mark(marker, block, mark);
	marker->unmarked -= is_sought(marker, block);
	if (block->size < sizeof(uintptr_t))
		return;
	if (!page_array_push(&queue->contents, contents(block)) ||
	    (marker->graph && !page_array_push(&queue->numbers, marker->graph->block_count - 1))) {
		marker->failed = true;
		marker->graph = NULL;
	}
}

struct block_reading {
	struct marker *marker;
	void (*read)(struct range range, void *marker);
};

static void read_part(struct range range, void *context)
{
	const struct block_reading *reading = context;

	faults_read(range, reading->read, reading->marker);
}

/* A piece may lie in a file or in shared memory, which have contents without being touched. */
static void read_block(struct marker *marker, struct range range,
                       void (*read)(struct range, void *))
{
	if (unlikely(range.end - range.start >= SMALLEST_PAGEMAP_RANGE) && !marker->reads_piece) {
		if (!marker->pagemap.name)
			marker->pagemap = proc_open(0, "pagemap");
		range = touched_visit(&marker->pagemap, range, 2 * PAGE_BYTES, read_part,
		                      &(struct block_reading){ marker, read });
	}
	faults_read(range, read, marker);
}

static void read_queued(struct marker *marker, void (*read)(struct range, void *))
{
	while (marker->unread.contents.count || marker->unread_pieces.contents.count) {
		marker->reads_piece = !marker->unread.contents.count;
		struct block_queue *queue =
			marker->reads_piece ? &marker->unread_pieces : &marker->unread;

		if (marker->graph)
			graph_read_block(marker->graph,
			                 graph_word(GRAPH_FROM_NUMBER,
			                            queue->numbers.items[--queue->numbers.count]));
		read_block(marker, queue->contents.items[--queue->contents.count], read);
	}
}

static void free_queue(struct block_queue *queue)
{
	pages_unmap(queue->contents.items);
	pages_unmap(queue->numbers.items);
}

static ALWAYS_INLINE void reach(struct marker *marker, const struct scan_block *target)
{
	bool is_new = target->mark == UNMARKED;

	/* The wide look sees all pointers again, and many words that only resemble one. */
	if (marker->graph && (is_new || !marker->looks_widely))
		graph_write_pointer(marker->graph, marker->pointer, target, is_new);
	if (is_new)
		mark_and_queue(marker, target, REACHABLE);
}

static void read_reachable(struct range range, void *context)
{
	struct marker *marker = context;

	if (marker->unmarked || (marker->graph && !marker->looks_widely))
		each_pointer(marker, range, reach);
}

static void read_root(struct range range, void *context)
{
	const struct marker *marker = context;

	if (marker->graph)
		graph_read_root(marker->graph);
	faults_read(range, read_reachable, context);
}

static void widen_bounds(struct marker *marker, const struct scan_block *block)
{
	marker->bounds.start = MIN(marker->bounds.start, block->start);
	marker->bounds.end = MAX(marker->bounds.end, block->start + block->size);
}

static void note_block(const struct scan_block *block, void *context)
{
	struct marker *marker = context;

	widen_bounds(marker, block);
	marker->block_count++;
	marker->inherited_count += block->request && !is_sought(marker, block);
	marker->unmarked += is_sought(marker, block);
	marker->bytes += block->size;
	if (!block->is_root)
		return;
	if (!marker->scan->graph)
		mark_and_queue(marker, block, REACHABLE);
	else if (!page_array_push(&marker->root_blocks, *block))
		marker->failed = true;
}

/* The blocks that count as roots have waited for this, so that the graph has them too. */
static void begin_graph(struct marker *marker, struct graph_writer *graph)
{
	if (graph_begin(graph, marker->block_count, marker->bytes)) {
		marker->graph = graph;
		/* It shows who holds inherited blocks too. */
		marker->first_sought = 1;
		marker->unmarked += marker->inherited_count;
	}
	for (size_t i = 0; i < marker->root_blocks.count; i++)
		reach(marker, &marker->root_blocks.items[i]);
	pages_unmap(marker->root_blocks.items);
}

static void note_if_unmarked(const struct scan_block *block, void *context)
{
	struct marker *marker = context;

	if (block->mark == UNMARKED)
		widen_bounds(marker, block);
}

static void read_if_reachable(const struct scan_block *block, void *context)
{
	struct marker *marker = context;

	marker->reads_piece = block->is_piece;
	if (block->mark != REACHABLE)
		return;
	if (marker->graph)
		graph_read_block(
			marker->graph,
			graph_word(GRAPH_FROM_KEY, graph_key(block->start, block->is_piece)));
	read_block(marker, contents(block), read_reachable);
}

/*
 * Only for the blocks that seem lost, so that a process without any does not pay for it. False if
 * the kernel's pointers could not be read.
 */
static bool look_again(struct marker *marker)
{
	struct root_sources roots = marker->scan->roots;

	marker->bounds = (struct range){ UINTPTR_MAX, 0 };
	each_block(marker, note_if_unmarked);
	marker->looks_widely = roots.includes_protected = true;
	marker->reads_piece = false;
	faults_open_protected(roots.mappings);
	bool read_kernel = kernel_roots_visit(read_root, marker);

	roots_visit(&roots, marker->scan->blocks, read_root, marker);
	each_block(marker, read_if_reachable);
	read_queued(marker, read_reachable);
	return read_kernel || !marker->scan->uses_epoll();
}

/*
 * A lost block that the leader points to is lost indirectly, even if it was a leader itself before.
 * In a ring, the leader stays direct.
 */
static void mark_indirect(struct marker *marker, const struct scan_block *target)
{
	if (target->mark == UNMARKED)
		mark_and_queue(marker, target, LOST_INDIRECTLY);
	else if (target->mark == LOST_DIRECTLY && target->request != marker->leader.request)
		set_mark(marker, target, LOST_INDIRECTLY);
}

static void read_lost(struct range range, void *marker)
{
	each_pointer(marker, range, mark_indirect);
}

static void lead_if_unmarked(const struct scan_block *block, void *context)
{
	struct marker *marker = context;

	if (block->mark != UNMARKED || !block->request)
		return;
	marker->leader = *block;
	mark_and_queue(marker, block, LOST_DIRECTLY);
	read_queued(marker, read_lost);
}

static bool is_lost(const struct scan_block *block)
{
	return block->request && block->mark >= LOST_DIRECTLY;
}

static void report_if_lost(const struct scan_block *block, void *context)
{
	struct marker *marker = context;

	if (!is_lost(block))
		return;
	marker->found_lost = true;
	marker->scan->lost(block, block->mark == LOST_INDIRECTLY);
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
	marker->reads_piece = block->is_piece;
	read_block(marker, contents(block), read_links);
}

static void clear_mark(const struct scan_block *block, void *context)
{
	const struct marker *marker = context;

	set_mark(marker, block, UNMARKED);
}

enum scan_outcome scan_run(const struct leak_scan *scan)
{
	struct marker marker = { .scan = scan,
		                 .bounds = { UINTPTR_MAX, 0 },
		                 .first_sought = scan->inherited_requests + 1 };

	invariant(slow_lock_is_held());
	faults_begin();
	each_block(&marker, note_block);
	if (scan->graph)
		begin_graph(&marker, scan->graph);
	if (marker.unmarked || (marker.graph && marker.block_count))
		roots_visit(&scan->roots, scan->blocks, read_root, &marker);
	read_queued(&marker, read_reachable);
	bool read_descriptors = !marker.unmarked || look_again(&marker);

	marker.graph = NULL;
	if (marker.unmarked && !marker.failed) {
		each_block(&marker, lead_if_unmarked);
		each_block(&marker, report_if_lost);
		if (scan->link)
			each_block(&marker, report_links);
	}
	if (!scan->is_last)
		each_block(&marker, clear_mark);
	bool read_memory = faults_end();

	if (marker.pagemap.name)
		proc_close(&marker.pagemap);
	free_queue(&marker.unread);
	free_queue(&marker.unread_pieces);
	if (marker.failed)
		return SCAN_OUT_OF_MEMORY;
	if (marker.found_lost && !read_memory)
		return SCAN_MISSED_MEMORY;
	return marker.found_lost && !read_descriptors ? SCAN_MISSED_DESCRIPTORS : SCAN_DONE;
}
