/*
 * Finds, among many lists of calls, those whose functions may all be in a given list or include all
 * of its. Each list is filed under its rarest function, so that few others are looked at.
 */
#pragma once

#include "host/analysis/fingerprint.h"
#include "host/util/multimap.h"

struct call_set {
	uint64_t family; /* only sets of one family are compared */
	const struct path_call *calls;
	size_t count;
	size_t required; /* how many of the first calls the other set must have, to include this one
	                  */
};

struct indexed_set {
	struct call_set set;
	uint32_t item;
};

/* Starts zeroed. */
struct call_index {
	ARRAY(struct indexed_set) sets; /* until it is complete */
	struct multimap by_each, by_rarest;
};

enum visit_outcome {
	VISIT_NEXT,
	VISIT_DROP, /* the item is of no more use to any search */
	VISIT_DONE
};

/* The calls must last until the index is complete. */
void call_index_add(struct call_index *index, const struct call_set *set, uint32_t item);
void call_index_complete(struct call_index *index);
/* Visits at least the items that include `set` or that it includes, some perhaps twice. */
void call_index_search(struct call_index *index, const struct call_set *set,
                       enum visit_outcome (*visit)(uint32_t item, void *context), void *context);
void call_index_free(struct call_index *index);
