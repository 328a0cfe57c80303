#include "guest/scan/roots.h"

#include "guest/scan/faults.h"
#include "guest/scan/touched.h"
#include "shared/base/compiler.h"
#include "shared/system/kernel.h"

#include <string.h>
#include <sys/param.h>

enum {
	/* Beyond this, unreadable memory is only a reservation, whose page map is slow to read. */
	LARGEST_PROTECTED_ROOT = 1 << 30,
	/* Unlike blocks, roots are few and often untouched, so asking pays for smaller ones. */
	SMALLEST_PAGEMAP_ROOT_PAGES = 3
};

struct walk {
	const struct root_sources *sources;
	const struct block_set *blocks;
	void (*visit)(struct range range, void *context);
	void *context;
	struct proc_file pagemap;
	struct range start_frames;
	bool is_protected; /* the mapping at hand */
};

static void visit_touched(struct walk *walk, struct range range, bool reads_all)
{
	if (!reads_all)
		range = touched_visit(
			&walk->pagemap, range,
			PAGE_BYTES * (size_t)(walk->is_protected ? 1 : SMALLEST_PAGEMAP_ROOT_PAGES),
			walk->visit, walk->context);
	if (!walk->is_protected || range.end - range.start < SMALLEST_PAGEMAP_RANGE)
		walk->visit(range, walk->context);
}

static void visit_around_holes(struct walk *walk, struct range range, bool reads_all)
{
	const struct block_set *blocks = walk->blocks;

	while (range.start < range.end) {
		struct range lowest = { range.end, range.end };
		struct range hole;

		range_take_if_lower(&lowest, walk->start_frames, range);
		if (pages_next(range.start, &hole))
			range_take_if_lower(&lowest, hole, range);
		if (walk->sources->first_copy && walk->sources->first_copy(range, &hole))
			range_take_if_lower(&lowest, hole, range);
		if (lowest.start > range.start &&
		    blocks->first_hole(blocks, (struct range){ range.start, lowest.start }, &hole))
			range_take_if_lower(&lowest, hole, range);
		if (lowest.start > range.start)
			visit_touched(walk, (struct range){ range.start, lowest.start }, reads_all);
		range.start = lowest.end;
	}
}

/*
 * What no frame uses of the stack that belongs to the thread with that descriptor. If the thread
 * has ended that is all of it. If it runs on another stack, it is nothing.
 */
static struct range dead_part(const struct stopped_threads *world, struct range stack,
                              uintptr_t descriptor)
{
	struct range dead = stack;

	for (size_t i = 0; i < world->threads.count; i++) {
		const struct thread_position *thread = &world->threads.items[i];

		if (range_holds(stack, thread->sp) && !thread->on_signal_stack &&
		    !thread->may_be_in_coroutine)
			return (struct range){ stack.start, thread->sp };
		if (thread->descriptor == descriptor || !thread->sp)
			dead.end = dead.start;
	}
	return dead;
}

struct thread_search {
	const struct glibc_thread_layout *layout;
	struct glibc_thread highest;
};

static void search_range(struct range range, void *context)
{
	struct thread_search *search = context;

	for (struct glibc_thread thread; glibc_next_thread(&range, search->layout, &thread);)
		search->highest = thread;
}

static void search_readable_pages(struct range range, void *search)
{
	faults_read(range, search_range, search);
}

/* A descriptor tops its stack, so the search goes down from the range's end, in growing steps. */
static bool find_highest_thread(const struct walk *walk, struct range range,
                                struct glibc_thread *thread)
{
	struct thread_search search = { .layout = &walk->sources->thread_layout };
	struct walk searching = *walk;

	searching.visit = search_readable_pages;
	searching.context = &search;
	for (size_t step = SMALLEST_PAGEMAP_RANGE;
	     range.start < range.end && !search.highest.stack.end; step *= 2) {
		uintptr_t start = range.end - MIN(step, range.end - range.start);

		visit_around_holes(&searching, (struct range){ start, range.end }, false);
		range.end = start;
	}
	*thread = search.highest;
	return thread->stack.end;
}

/* Visits what the range has above the dead part of a stack, and gives what it has below. */
static struct range visit_above(struct walk *walk, struct range range, struct range dead)
{
	visit_around_holes(walk, (struct range){ MAX(dead.end, range.start), range.end }, false);
	return (struct range){ range.start, MIN(dead.start, range.end) };
}

/*
 * The kernel joins stacks into one mapping, with each other and with other memory, unless their
 * guard pages are mappings of their own. Gives what lies below the lowest.
 */
static struct range visit_stacks(struct walk *walk, const struct mapping *mapping)
{
	const struct root_sources *sources = walk->sources;
	struct range range = mapping->range;
	struct glibc_thread thread;

	if (range_holds(range, sources->main_stack_top))
		return visit_above(walk, range,
		                   dead_part(sources->world,
		                             (struct range){ range.start, sources->main_stack_top },
		                             sources->main_descriptor));
	if (!sources->thread_layout.size || !mapping->readable || mapping->name[0] == '/')
		return range;
	while (find_highest_thread(walk, range, &thread) && thread.stack.start < range.end) {
		walk->visit(thread.result, walk->context);
		walk->visit(thread.tls_table, walk->context);
		range = visit_above(walk, range,
		                    dead_part(sources->world, thread.stack, thread.descriptor));
	}
	return range;
}

static bool is_named(const struct mapping *mapping, const char *prefix)
{
	return strncmp(mapping->name, prefix, strlen(prefix)) == 0;
}

static bool is_anonymous(const struct mapping *mapping)
{
	return !*mapping->name || is_named(mapping, "[anon") || is_named(mapping, "/dev/zero");
}

static bool may_hold_pointers(const struct root_sources *sources, const struct mapping *mapping)
{
	if (!mapping->readable)
		return sources->includes_protected && is_anonymous(mapping) && !mapping->shared &&
		       mapping->range.end - mapping->range.start <= LARGEST_PROTECTED_ROOT;
	/* A program may seal its own memory once it is filled. */
	if (is_anonymous(mapping))
		return true;
	const struct mapping *log = sources->log_memory;

	/* Reading a device's memory may have effects. */
	return mapping->writable && !is_named(mapping, "anon_inode:") &&
	       !is_named(mapping, "/sys/") &&
	       (!is_named(mapping, "/dev/") || is_named(mapping, "/dev/shm/")) &&
	       !(log && mapping->inode == log->inode && strcmp(mapping->name, log->name) == 0);
}

void roots_visit(const struct root_sources *sources, const struct block_set *blocks,
                 void (*visit)(struct range range, void *context), void *context)
{
	struct walk walk = { .sources = sources,
		             .blocks = blocks,
		             .visit = visit,
		             .context = context,
		             .pagemap = proc_open(0, "pagemap") };

	for (size_t i = 0; i < sources->world->threads.count; i++) {
		const struct thread_position *thread = &sources->world->threads.items[i];
		struct range own;

		visit((struct range){ (uintptr_t)thread->registers,
		                      (uintptr_t)(thread->registers + SAVED_WORDS) },
		      context);
		visit(thread->vectors, context);
		if (thread->start_frames.start)
			walk.start_frames = thread->start_frames;
		visit((struct range){ (uintptr_t)&thread->signal_stack,
		                      (uintptr_t)(&thread->signal_stack + 1) },
		      context);
		/* The program's handler may be running on a signal stack that we gave it. */
		if (pages_next(thread->sp, &own) && range_holds(own, thread->sp))
			visit((struct range){ thread->sp, own.end }, context);
	}
	visit(sources->sealed_root, context);
	for (size_t i = 0; i < sources->mappings->all.count; i++) {
		const struct mapping *mapping = &sources->mappings->all.items[i];

		if (!may_hold_pointers(sources, mapping))
			continue;
		walk.is_protected = !mapping->readable;
		/* The page map does not show a shared page that has been swapped out. */
		visit_around_holes(&walk, visit_stacks(&walk, mapping),
		                   mapping->shared && is_anonymous(mapping));
	}
	proc_close(&walk.pagemap);
}
