/* The memory that the program can read without going through a block. */
#pragma once

#include "guest/scan/block_set.h"
#include "guest/scan/proc.h"
#include "guest/scan/stop_world.h"
#include "shared/system/glibc_threads.h"

struct root_sources {
	const struct stopped_threads *world;
	const struct mapping_list *mappings;
	const struct mapping *log_memory; /* no mapping of the same file is a root; may be NULL */
	uintptr_t main_descriptor;        /* the first thread's thread pointer */
	uintptr_t main_stack_top;         /* above this lie the arguments and the environment */
	struct glibc_thread_layout thread_layout; /* zeroes if there has been no other thread */
	/* The lowest part of `range` that holds copies of the program's code. May be NULL. */
	bool (*first_copy)(struct range range, struct range *found);
	struct range sealed_root; /* read-only by now, yet it holds pointers to blocks */
	bool includes_protected;  /* also anonymous memory that the program has made unreadable */
};

/* Visits writable memory and registers, less the blocks, dead stack frames and heaptrace's own. */
void roots_visit(const struct root_sources *sources, const struct block_set *blocks,
                 void (*visit)(struct range range, void *context), void *context);
