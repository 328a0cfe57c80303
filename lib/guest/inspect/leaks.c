#include "guest/inspect/leaks.h"

#include "guest/access/code_cache.h"
#include "guest/core/policy.h"
#include "guest/core/pools.h"
#include "guest/core/process.h"
#include "guest/core/recording.h"
#include "guest/core/settings.h"
#include "guest/inspect/graph_log.h"
#include "guest/inspect/lsan_settings.h"
#include "guest/inspect/system_blocks.h"
#include "guest/inspect/unseen_heaps.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/next.h"
#include "guest/loader/thread_layout.h"
#include "guest/scan/faults.h"
#include "guest/scan/scan.h"
#include "guest/unwind/registers.h"
#include "shared/system/glibc.h"

enum {
	START_FRAME_BYTES = 64
};

static bool is_in_libc(struct call_site site)
{
	return dynamic_module_of((const void *)site.pc) == glibc_object().map;
}

static bool is_start_of_thread(struct call_site outermost)
{
	return !outermost.fp && is_in_libc(outermost) &&
	       cpu_may_end_thread((const uint8_t *)outermost.pc);
}

/* Sees whether the frames lead without a break to where the kernel or libc began the thread. */
static void examine_stack(struct thread_position *thread)
{
	struct call_site outer[OUTER_FRAMES];
	bool is_outermost = unwind_to_outermost(thread->site, thread->link, outer);

	if (glibc_main_stack_top() - outer[0].sp > START_FRAME_BYTES)
		thread->may_be_in_coroutine = !is_outermost || !is_start_of_thread(outer[0]);
	else if (!is_in_libc(outer[0]) && is_in_libc(outer[1]) && is_in_libc(outer[2]))
		thread->start_frames = (struct range){ outer[2].sp, outer[0].sp };
}

bool leaks_stop_world(struct stopped_threads *world, const struct thread_position *own)
{
	if (!stop_world(world, own, position_if_stoppable))
		return false;
	for (size_t i = 0; i < world->threads.count; i++)
		if (world->threads.items[i].site.pc)
			examine_stack(&world->threads.items[i]);
	return true;
}

struct guard_check {
	enum error_moment moment;
	bool finished;
};

static void check_guards(struct range range, void *context)
{
	struct guard_check *check = context;

	(void)range;
	heap_check(check->moment, 0);
	check->finished = true;
}

void leaks_check_guards(enum error_moment moment)
{
	struct guard_check check = { moment, false };

	faults_begin();
	faults_read((struct range){ 0, 1 }, check_guards, &check);
	faults_end();
	if (!check.finished)
		log_text(thread_current()->log, MESSAGE_GAP,
		         "Not all guards were checked, because the program made some inaccessible; "
		         "protect only whole pages inside a block.");
}

static struct scan_block as_scan_block(const struct heap_block *block)
{
	return (struct scan_block){ .start = block->address,
		                    .size = block->size,
		                    .request = block->request,
		                    .stack = block->stack,
		                    .mark = block->scan_mark,
		                    .is_root = block->type == BLOCK_IGNORE };
}

static bool find_debug_block(const struct block_set *set, const uintptr_t *pointer,
                             struct scan_block *block)
{
	uintptr_t address = *pointer;
	struct heap_block found;

	(void)set;
	if (!heap_find((const void *)address, &found) || !found.is_live)
		return false;
	*block = as_scan_block(&found);
	return scan_block_holds(block, address);
}

static void mark_debug_block(const struct scan_block *block, unsigned mark)
{
	heap_set_scan_mark((const void *)block->start, mark);
}

struct visit {
	scan_visitor *visit;
	void *context;
};

/* Such as tcmalloc's own objects, which it never frees. */
static bool is_allocators_own(const struct heap_block *block)
{
	if (next_allocator.is_glibc || !block->stack)
		return false;
	uint32_t module = unwind_frame_at(unwind_stack_at(block->stack)->frame)->module;

	return module && module != UNWIND_LABEL &&
	       unwind_module_at(module)->map == next_allocator.module;
}

static void visit_debug_block(const struct heap_block *block, void *context)
{
	const struct visit *visit = context;
	struct scan_block converted = as_scan_block(block);

	converted.is_root |= is_allocators_own(block);
	visit->visit(&converted, visit->context);
}

static void each_debug_block(const struct block_set *set, scan_visitor *visit, void *context)
{
	(void)set;
	heap_walk(visit_debug_block, &(struct visit){ visit, context });
}

static bool first_debug_hole(const struct block_set *set, struct range range, struct range *hole)
{
	(void)set;
	return heap_first_span(range, hole);
}

static const struct block_set debug_blocks = { find_debug_block, mark_debug_block, each_debug_block,
	                                       first_debug_hole };

static void log_lost(const struct scan_block *block, bool indirect)
{
	struct heap_block header = { .address = settings.is_debug ? 0 : block->start };

	if (settings.is_debug && !block->is_piece)
		heap_find((const void *)block->start, &header);
	log_write(thread_current()->log,
	          log_entry(LOG_TAG(LOG_LOST, header.call, 0) | (indirect ? LOG_IS_INDIRECT : 0),
	                    header.address, header.size, block->request, header.stack));
}

static void log_link(uint64_t from, uint64_t to)
{
	log_write(thread_current()->log, log_entry(LOG_TAG(LOG_LINK, 0, 0), 0, to, from, 0));
}

static enum scan_outcome scan_with_pieces(struct leak_scan scan)
{
	struct block_list pieces = { 0 };
	bool listed = pools_list(&pieces);

	scan.pieces = pieces.blocks.count ? &pieces.set : NULL;
	enum scan_outcome outcome = listed ? scan_run(&scan) : SCAN_OUT_OF_MEMORY;

	block_list_free(&pieces);
	return outcome;
}

static bool uses_epoll(void)
{
	for (const struct link_map *map = dynamic_first_module(); map && !glibc_is_unloading();
	     map = map->l_next)
		if (dynamic_imports(map, "epoll_ctl"))
			return true;
	return false;
}

static struct leak_scan scan_of(const struct stopped_threads *world,
                                const struct mapping_list *mappings)
{
	struct glibc_thread_layout layout = { 0 };

	if (glibc_has_had_threads())
		layout = thread_layout();
	return (struct leak_scan){ .roots = { .world = world,
		                              .mappings = mappings,
		                              .main_descriptor = process.main_descriptor,
		                              .main_stack_top = glibc_main_stack_top(),
		                              .thread_layout = layout,
		                              .first_copy = code_cache_first_mapping,
		                              .sealed_root = dynamic_sealed_libc_data() },
		                   .uses_epoll = uses_epoll };
}

bool leaks_find(const struct stopped_threads *world, lost_visitor *lost)
{
	struct mapping_list mappings = { 0 };
	struct leak_scan scan = scan_of(world, &mappings);

	scan.blocks = &debug_blocks;
	scan.lost = lost;
	bool scanned = mappings_read(&mappings);

	scan.roots.log_memory = mappings_find(&mappings, (uintptr_t)recording.session);
	scanned = scanned && scan_with_pieces(scan) == SCAN_DONE;

	mappings_free(&mappings);
	return scanned;
}

/* Stale pointers in what is not recognised would hide leaks. */
static const char *unknown_part_of_glibc(const struct root_sources *roots,
                                         const struct system_blocks *blocks)
{
	if (glibc_has_had_threads() && !roots->thread_layout.size)
		return "The leak scan does not know how this glibc lays out its threads; use a "
		       "newer "
		       "heaptrace, or before glibc 2.34 a libpthread that has its symbols.";
	if (!settings.is_debug && !system_blocks_know_all_arenas(blocks, roots->mappings))
		return "The leak scan does not know how this glibc lays out the heaps of its "
		       "threads; "
		       "record in debug mode.";
	return NULL;
}

/* NULL, or why there is no scan. */
static const char *scan_blocks(struct log *log, struct leak_scan scan, uint32_t snapshot)
{
	static const char *const gaps[] = {
		[SCAN_OUT_OF_MEMORY] =
			"The leak scan ran out of memory; raise the process's limit.",
		[SCAN_MISSED_MEMORY] = "The leak scan could not read memory that the program has "
				       "sealed or given a "
				       "protection key; make it readable before the program ends.",
		[SCAN_MISSED_DESCRIPTORS] =
			"The leak scan could not read the process's epoll sets; let it open "
			"/proc/self/fdinfo.",
	};
	struct system_blocks system_blocks = { 0 };
	struct graph_log graph;
	enum scan_outcome outcome = SCAN_OUT_OF_MEMORY;
	bool listed =
		settings.is_debug || system_blocks_fetch(&system_blocks, log, scan.roots.mappings);

	scan.roots.log_memory = mappings_find(scan.roots.mappings, (uintptr_t)recording.session);
	scan.blocks = settings.is_debug ? &debug_blocks : &system_blocks.set;
	scan.graph = graph_log_open(&graph, log, &scan.roots, snapshot);
	const char *unknown = listed ? unknown_part_of_glibc(&scan.roots, &system_blocks) : NULL;

	if (listed && !unknown) {
		log_message(log, MESSAGE_SCAN_BEGIN, &snapshot, sizeof snapshot, NULL);
		outcome = lsan_settings_turn_leaks_off() ? SCAN_DONE : scan_with_pieces(scan);
	}
	if (lsan_settings_turn_leaks_off())
		log_text(log, MESSAGE_UNCHECKED, "leaks where __lsan_is_turned_off() said so");
	if (outcome == SCAN_DONE) {
		graph_log_finish(&graph);
		log_message(log, MESSAGE_SCAN_END, &snapshot, sizeof snapshot, NULL);
	}
	system_blocks_free(&system_blocks);
	return unknown ? unknown : gaps[outcome];
}

const char *leaks_scan(struct thread *thread, const struct stopped_threads *world,
                       uint32_t snapshot)
{
	struct mapping_list mappings = { 0 };
	struct leak_scan scan = scan_of(world, &mappings);
	const char *gap;

	scan.inherited_requests = recording.inherited_requests;
	scan.is_last = !snapshot;
	scan.lost = log_lost;
	scan.link = log_link;
	if (!thread->log->ring)
		return NULL;
	const char *unseen = unseen_heaps_find();

	if (unseen)
		gap = unseen;
	else if (own_thread->is_in_system_realloc)
		gap = "The process ended from a signal handler that had interrupted realloc, so it "
		      "was not scanned for leaks; record it in debug mode.";
	else if (!world || !mappings_read(&mappings))
		gap = "The leak scan could not read /proc/self; mount /proc where the process can "
		      "see it.";
	else
		gap = scan_blocks(thread->log, scan, snapshot);
	if (gap && !snapshot)
		log_text(thread->log, MESSAGE_GAP, gap);
	mappings_free(&mappings);
	return gap;
}
