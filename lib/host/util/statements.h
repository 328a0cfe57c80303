/* The statements of a C or C++ source, as hashes that no reformatting changes. */
#pragma once

#include "host/util/memory.h"

#include <stdint.h>

struct statement {
	uint32_t end; /* the offset just past it */
	uint32_t hash;
};

typedef ARRAY(struct statement) statement_list;

/* Cuts the text at semicolons, braces and the ends of directives. Adds at least one. */
void statements_find(statement_list *list, const char *text);
/* Of the statement at that offset; never 0. */
uint32_t statements_hash_at(const statement_list *list, size_t offset);
