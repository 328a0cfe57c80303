#include "guest/scan/roots.h"

#include "guest/scan/faults.h"
#include "shared/base/compiler.h"

#include <string.h>
#include <sys/param.h>

enum {
	PAGEMAP_BATCH = 512,
	SMALLEST_PAGEMAP_RANGE = 64 << 10,
	/* Beyond this, unreadable memory is only a reservation, whose page map is slow to read. */
	LARGEST_PROTECTED_ROOT = 1 << 30
};

struct walk {
	const struct root_sources *sources;
	const struct block_set *blocks;
	void (*visit)(struct range range, void *context);
	void *context;
	struct proc_file pagemap;
	struct range dead; /* in the mapping at hand: stack that no frame uses */
	struct range start_frames;
	bool is_protected; /* the mapping at hand */
};

/* A page that the process never touched holds no pointer, and reading it would cost a fault. */
static void visit_touched(struct walk *walk, struct range range, bool reads_all)
{
	uint64_t pages[PAGEMAP_BATCH] = { 0 };
	size_t smallest = walk->is_protected ? PAGE_BYTES : SMALLEST_PAGEMAP_RANGE;

	while (!reads_all && range.end - range.start >= smallest) {
		size_t count = MIN((range.end - range.start) / PAGE_BYTES, (size_t)PAGEMAP_BATCH);

		walk->pagemap.offset = range.start / PAGE_BYTES * sizeof *pages;
		if (proc_read(&walk->pagemap, pages, count * sizeof *pages) !=
		    (long)(count * sizeof *pages))
			break;
		for (size_t i = 0; i < count; i++) {
			uintptr_t end = ROUND_UP(range.start + 1, PAGE_BYTES);

			if (pages[i] & PAGEMAP_PRESENT_OR_SWAPPED && !(pages[i] & PAGEMAP_GUARD))
				walk->visit((struct range){ range.start, end }, walk->context);
			range.start = end;
		}
	}
	if (!walk->is_protected || range.end - range.start < SMALLEST_PAGEMAP_RANGE)
		walk->visit(range, walk->context);
}

static void visit_around_holes(struct walk *walk, struct range range, bool reads_all)
{
	const struct block_set *blocks = walk->blocks;

	while (range.start < range.end) {
		struct range lowest = { range.end, range.end };
		struct range hole;

		range_take_if_lower(&lowest, walk->dead, range);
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

static void find_thread_stack(struct range range, void *context)
{
	struct walk *walk = context;
	struct glibc_thread thread;

	if (!glibc_find_thread(range, &walk->sources->thread_layout, &thread))
		return;
	walk->dead = dead_part(walk->sources->world, thread.stack, thread.descriptor);
	walk->visit(thread.result, walk->context);
	walk->visit(thread.tls_table, walk->context);
}

/* Looking into one of heaptrace's own mappings would only cost page faults. */
static bool is_ours(const struct root_sources *sources, uintptr_t address)
{
	struct range found;

	return (pages_next(address, &found) && range_holds(found, address)) ||
	       (sources->first_copy &&
	        sources->first_copy((struct range){ address, address + 1 }, &found));
}

static void find_dead_stack(struct walk *walk, const struct mapping *mapping)
{
	const struct root_sources *sources = walk->sources;
	struct range range = mapping->range;

	walk->dead = (struct range){ 0 };
	if (range_holds(range, sources->main_stack_top))
		walk->dead = dead_part(sources->world,
		                       (struct range){ range.start, sources->main_stack_top },
		                       sources->main_descriptor);
	else if (mapping->readable && mapping->name[0] != '/' && !is_ours(sources, range.end - 1) &&
	         range.end - range.start > GLIBC_DESCRIPTOR_SEARCH_BYTES)
		faults_read((struct range){ range.end - GLIBC_DESCRIPTOR_SEARCH_BYTES, range.end },
		            find_thread_stack, walk);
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
		find_dead_stack(&walk, mapping);
		/* The page map does not show a shared page that has been swapped out. */
		visit_around_holes(&walk, mapping->range, mapping->shared && is_anonymous(mapping));
	}
	proc_close(&walk.pagemap);
}
