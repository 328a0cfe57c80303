/* What the gated processes were checked for, and what was left out. */
#pragma once

#include "host/trace/model.h"

/* Beyond these, the parts that were not checked are not named. */
enum {
	MAX_UNCHECKED_PARTS = 100
};

/* Starts zeroed. The counts are of processes. */
struct coverage {
	uint64_t accesses_checked; /* each load and store */
	uint64_t guards_only;      /* on the debug heap without that */
	uint64_t log_only;         /* in release mode, or imported */
	ARRAY(char *) unchecked;   /* noun phrases; sorted, so the inputs' order does not matter */
};

void coverage_add_process(struct coverage *coverage, enum heap_mode mode,
                          enum access_checks accesses, const char *program);
/* Copies the phrase, unless it is there. */
void coverage_add_unchecked(struct coverage *coverage, const char *part);
void coverage_merge(struct coverage *total, const struct coverage *part);
void coverage_free(struct coverage *coverage);
