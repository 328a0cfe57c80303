/*
 * Tells which of many patterns may match a text, without trying each. A pattern is filed under a
 * few consecutive letters that any text it matches must contain.
 */
#pragma once

#include "host/util/multimap.h"

/* Starts zeroed. */
struct pattern_index {
	struct multimap by_letters;
	unsigned lengths; /* of the runs of letters that are in use, ORed: each is a power of two */
};

typedef ARRAY(uint32_t) pattern_numbers;

/* A matching text contains each part of `pattern` that lies between `wildcards`. */
void pattern_index_add(struct pattern_index *index, const char *pattern, const char *wildcards,
                       uint32_t number);
/* Appends the patterns that may match any of the texts, some perhaps twice. A text may be NULL. */
void pattern_index_find(const struct pattern_index *index, const char *const *texts, size_t count,
                        pattern_numbers *found);
void pattern_index_free(struct pattern_index *index);
