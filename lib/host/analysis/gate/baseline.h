/* The findings of an earlier run, which a later one may repeat without failing. */
#pragma once

#include "host/analysis/fingerprint.h"
#include "host/analysis/result.h"

struct baseline_entry {
	enum finding_kind kind;
	uint64_t fingerprint;
	uint64_t count, bytes;
	const char *function, *file; /* for people; or NULL */
	struct call_path path;
	call_list statements;     /* empty in an entry of release 0.1 */
	struct path_call culprit; /* of a heap error; zeroed if it has none */
	bool predates_culprits;   /* as in struct example */
};

/* Starts zeroed. */
struct baseline {
	struct stack_pool pool;
	ARRAY(struct baseline_entry) entries;
};

/* Copies the entry and its texts. */
void baseline_add(struct baseline *baseline, const struct baseline_entry *entry);
/* Adds all findings that could fail a gate, and sorts the entries by file and function. */
void baseline_add_result(struct baseline *baseline, const struct result *result);
void baseline_free(struct baseline *baseline);

/* Sets each finding's novelty and known part, and lists the entries that nothing matched. */
void baseline_compare(const struct baseline *baseline, struct result *result);
