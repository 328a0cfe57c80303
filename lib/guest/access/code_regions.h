/* What kind of code lies at an address. All of these need the translator's lock. */
#pragma once

#include "shared/system/pages.h"

struct code_region {
	struct range range; /* all of it can be read, and is of one kind */
	/* It may change without a system call, so its copies must compare it each time they run. */
	bool is_volatile;
	bool is_checked;   /* its loads and stores get tests */
	bool is_generated; /* it is from no file */
	/* Its module's global offset table: what is read-only after loading, and what is bound
	 * lazily. */
	struct range relocated, lazily_bound;
};

enum region_outcome {
	REGION_FOUND,
	REGION_NOT_EXECUTABLE, /* a jump there faults */
	REGION_UNREADABLE
};

enum region_outcome code_regions_find(uintptr_t pc, struct code_region *region);

/* These three tell of a system call. They give true if copies made from the range are now void. */
bool code_regions_unmap(struct range range);
bool code_regions_protect(struct range range, int protection);
/* The program may write into the range, or is putting other memory there. */
bool code_regions_make_volatile(struct range range);

/* Whether `other` is known to lie in a mapping that does not hold `address`. */
bool code_regions_lie_apart(uintptr_t address, uintptr_t other);

/* From now on the kernel is not asked about mappings: the program may have forbidden open. */
void code_regions_avoid_proc(void);
