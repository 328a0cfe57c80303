/* The first few of a set of names, in an order that does not depend on how they came. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
	MAX_LISTED_NAMES = 5
};

/* Starts zeroed. It does not own the names. */
struct name_list {
	const char *names[MAX_LISTED_NAMES];
	size_t count;
	bool has_more;
};

/* NULL adds nothing. */
void name_list_add(struct name_list *list, const char *name);
