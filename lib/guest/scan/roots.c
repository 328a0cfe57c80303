#include "guest/scan/roots.h"

#include "guest/scan/faults.h"
#include "shared/base/compiler.h"

#include <string.h>
#include <sys/param.h>

enum {
	PAGEMAP_BATCH = 512,
	SMALLEST_PAGEMAP_RANGE = 16 * PAGE_BYTES,
	DESCRIPTOR_ALIGNMENT = 64,
	DESCRIPTOR_WORDS = 256, /* glibc's has the stack's place within these */
	MAX_DESCRIPTOR_TO_TOP = 64 << 10,
	DESCRIPTOR_SEARCH_BYTES = 2 * PAGE_BYTES,
	THREAD_IS_RELEASED =
		0x20 /* in its state: it has been joined, or was detached and has ended */
};

#define PAGE_PRESENT_OR_SWAPPED ((uint64_t)3 << 62)
#define PAGE_IS_GUARD ((uint64_t)1 << 58) /* which counts as swapped */

struct walk {
	const struct leak_scan *scan;
	void (*visit)(struct range range, void *context);
	void *context;
	struct proc_file pagemap;
	struct range dead; /* in the mapping at hand: stack that no frame uses */
};

static bool holds(struct range range, uintptr_t address)
{
	return address >= range.start && address < range.end;
}

/* A page that the process never touched holds no pointer, and reading it would cost a fault. */
static void visit_touched(struct walk *walk, struct range range, bool reads_all)
{
	uint64_t pages[PAGEMAP_BATCH] = { 0 };

	while (!reads_all && range.end - range.start >= SMALLEST_PAGEMAP_RANGE) {
		size_t count = MIN((range.end - range.start) / PAGE_BYTES, (size_t)PAGEMAP_BATCH);

		walk->pagemap.offset = range.start / PAGE_BYTES * sizeof *pages;
		if (proc_read(&walk->pagemap, pages, count * sizeof *pages) !=
		    (long)(count * sizeof *pages))
			break;
		for (size_t i = 0; i < count; i++) {
			uintptr_t end = ROUND_UP(range.start + 1, PAGE_BYTES);

			if (pages[i] & PAGE_PRESENT_OR_SWAPPED && !(pages[i] & PAGE_IS_GUARD))
				walk->visit((struct range){ range.start, end }, walk->context);
			range.start = end;
		}
	}
	walk->visit(range, walk->context);
}

static void visit_around_holes(struct walk *walk, struct range range, bool reads_all)
{
	const struct block_set *blocks = walk->scan->blocks;

	while (range.start < range.end) {
		struct range lowest = { range.end, range.end };
		struct range hole;

		range_take_if_lower(&lowest, walk->dead, range);
		if (pages_next(range.start, &hole))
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

		if (holds(stack, thread->sp) && !thread->on_signal_stack &&
		    !thread->may_be_in_coroutine)
			return (struct range){ stack.start, thread->sp };
		if (thread->descriptor == descriptor || !thread->sp)
			dead.end = dead.start;
	}
	return dead;
}

/* Of a thread that has ended, the program can still get the result, which precedes the priority. */
static void visit_unjoined_result(const struct walk *walk, uintptr_t descriptor)
{
	const struct leak_scan *scan = walk->scan;
	uintptr_t end = descriptor + scan->thread_priority_offset;

	if (!(*(const int *)(descriptor + scan->thread_state_offset) & THREAD_IS_RELEASED))
		walk->visit((struct range){ end - sizeof(void *), end }, walk->context);
}

/*
 * glibc keeps a thread's descriptor at the top of its stack, and there the stack's place and size.
 */
static void find_thread_stack(struct range range, void *context)
{
	struct walk *walk = context;

	for (uintptr_t at = range.start; at < range.end; at += DESCRIPTOR_ALIGNMENT) {
		const uintptr_t *words = (const uintptr_t *)at;

		if (words[0] != at || !cpu_is_thread_descriptor(words))
			continue;
		for (int i = 0; i < DESCRIPTOR_WORDS; i++) {
			struct range stack = { words[i], words[i] + words[i + 1] };

			if (stack.start && stack.start % PAGE_BYTES == 0 && holds(stack, at) &&
			    stack.end - at <= MAX_DESCRIPTOR_TO_TOP) {
				walk->dead = dead_part(walk->scan->world, stack, at);
				visit_unjoined_result(walk, at);
				/* glibc keeps its table of TLS, for the stack's next thread. */
				walk->visit((struct range){ (uintptr_t)&words[1],
				                            (uintptr_t)&words[2] },
				            walk->context);
				return;
			}
		}
	}
}

static void find_dead_stack(struct walk *walk, const struct mapping *mapping)
{
	const struct leak_scan *scan = walk->scan;
	struct range range = mapping->range;

	walk->dead = (struct range){ 0 };
	if (holds(range, scan->main_stack_top))
		walk->dead =
			dead_part(scan->world, (struct range){ range.start, scan->main_stack_top },
		                  scan->main_descriptor);
	else if (mapping->name[0] != '/' && range.end - range.start > DESCRIPTOR_SEARCH_BYTES)
		faults_read((struct range){ range.end - DESCRIPTOR_SEARCH_BYTES, range.end },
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

static bool may_hold_pointers(const struct leak_scan *scan, const struct mapping *mapping)
{
	/* A program may seal its own memory once it is filled. */
	if (!mapping->readable || is_anonymous(mapping))
		return mapping->readable;
	const struct mapping *log = scan->log_memory;

	/* Reading a device's memory may have effects. */
	return mapping->writable && !is_named(mapping, "anon_inode:") &&
	       !is_named(mapping, "/sys/") &&
	       (!is_named(mapping, "/dev/") || is_named(mapping, "/dev/shm/")) &&
	       !(log && mapping->inode == log->inode && strcmp(mapping->name, log->name) == 0);
}

void roots_visit(const struct leak_scan *scan, void (*visit)(struct range range, void *context),
                 void *context)
{
	struct walk walk = { scan, visit, context, proc_open(0, "pagemap"), { 0 } };

	for (size_t i = 0; i < scan->world->threads.count; i++) {
		const struct thread_position *thread = &scan->world->threads.items[i];
		struct range own;

		visit((struct range){ (uintptr_t)thread->registers,
		                      (uintptr_t)(thread->registers + SAVED_WORDS) },
		      context);
		visit(thread->vectors, context);
		/* The program's handler may be running on a signal stack that we gave it. */
		if (pages_next(thread->sp, &own) && holds(own, thread->sp))
			visit((struct range){ thread->sp, own.end }, context);
	}
	visit(scan->sealed_root, context);
	for (size_t i = 0; i < scan->mappings->all.count; i++) {
		const struct mapping *mapping = &scan->mappings->all.items[i];

		if (!may_hold_pointers(scan, mapping))
			continue;
		find_dead_stack(&walk, mapping);
		/* The page map does not show a shared page that has been swapped out. */
		visit_around_holes(&walk, mapping->range, mapping->shared && is_anonymous(mapping));
	}
	proc_close(&walk.pagemap);
}
