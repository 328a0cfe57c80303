/* Who keeps the memory alive, and which of them grew: the paths that scans have stored. */
#pragma once

#include "host/analysis/window.h"
#include "host/trace/model.h"

/* A root, or a step of a path from one. */
struct holder {
	uint32_t parent; /* an index; 0 for a root */
	uint32_t depth;
	const char *root;         /* the name of its path's */
	const struct frame *site; /* of a step; NULL if its blocks have no stack */
	struct block_count kept, kept_before;
	uint64_t biggest_part; /* of the paths that were merged here; that one gave `root` */
};

/* A moment at which holders were found. */
struct holder_moment {
	uint32_t snapshot; /* 0 for the end of each process */
	bool differs;      /* among the processes or traces that were merged */
};

/* Starts zeroed. Processes are merged by the names in their paths. */
struct holder_table {
	bool is_measured;
	struct holder_moment at, since; /* the latter only for growth */
	struct block_count total, total_before;
	ARRAY(struct holder) holders; /* the first is empty */
	struct id_map index;
};

struct holders {
	struct holder_table retained, growth;
};

void holders_free_tables(struct holders *holders);

struct trace_stacks;

/* Adds those of the gated processes. `window` may be NULL. */
void holders_add_trace(struct holders *holders, struct trace_stacks *stacks, const bool *gated,
                       const struct time_window *window);

/* What it keeps, less what it kept before; 0 if that is more. */
static inline struct block_count holder_gain(struct block_count kept, struct block_count before)
{
	return (struct block_count){ kept.count > before.count ? kept.count - before.count : 0,
		                     kept.bytes > before.bytes ? kept.bytes - before.bytes : 0 };
}

static inline uint64_t holder_amount(const struct holder *holder)
{
	return holder_gain(holder->kept, holder->kept_before).bytes;
}

typedef ARRAY(const struct holder *) holder_list;

/*
 * The holders that are worth a row, the biggest amount first. A step that passes nearly all on to
 * the next is not. The caller frees the list.
 */
holder_list holders_rank(const struct holder_table *table);
/* Sorts the list so that the longer paths follow the one that they begin with. */
void holders_nest(const struct holder_table *table, holder_list *list);
/* Fills in the holder's `depth` steps, from the root on. */
void holder_path(const struct holder_table *table, const struct holder *holder,
                 const struct frame *sites[TRACE_MAX_HOLDER_STEPS]);
