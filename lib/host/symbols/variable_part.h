/* What is asked, and what is known, of an address in a module's data. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	MAX_MEMBER_DEPTH = 6
};

struct variable_query {
	uint64_t address; /* as the ELF file counts; of thread-local data, from its start */
	bool is_thread_local;
	bool is_urgent; /* better no members than a long search for them */
};

/* The texts last as long as the file. */
struct variable_part {
	uint64_t start, end; /* these addresses have the same answer */
	const char *name;    /* NULL if no symbol holds the address */
	uint64_t variable_start;
	size_t depth;
	const char *members[MAX_MEMBER_DEPTH]; /* the outermost first */
};
