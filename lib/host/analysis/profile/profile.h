/* Where the memory of the gated processes went. Part of a result, where it was asked for. */
#pragma once

#include "host/analysis/profile/call_tree.h"
#include "host/analysis/profile/holders.h"
#include "host/analysis/profile/mapping_sites.h"
#include "host/trace/tally.h"

enum measure {
	MEASURE_PEAK,      /* bytes live at the peak of the process that peaked highest */
	MEASURE_TOTAL,     /* bytes allocated */
	MEASURE_CALLS,     /* allocations */
	MEASURE_LIVE,      /* bytes live at the end */
	MEASURE_TEMPORARY, /* blocks freed before their thread allocated again */
	MEASURE_REALLOCS,
	MEASURE_CHAIN,  /* the most reallocs that one block had been through */
	MEASURE_GROWTH, /* bytes gained, if steadily; of several processes, the most */
	SITE_MEASURES
};

/* The allocations of one line of code. */
struct site {
	const struct frame *frame; /* NULL for allocations without a stack */
	uint64_t measures[SITE_MEASURES];
};

enum {
	TIMELINE_SITES = 8
};

/* One moment of a process. */
struct sample {
	uint64_t time_us, events, allocations; /* since its start */
	uint64_t live_bytes;
	uint64_t site_bytes[TIMELINE_SITES];
};

/* The process that peaked highest. */
struct timeline {
	const char *command; /* quoted for a shell */
	ARRAY(struct sample) samples;
	size_t peak;                    /* its index among the samples */
	uint32_t sites[TIMELINE_SITES]; /* indexes of the sites that held most */
	size_t site_count;
	ARRAY(struct footprint_point) footprint; /* with times since its start */
};

enum stack_figure {
	FIGURE_ALLOCATIONS,
	FIGURE_ALLOCATED_BYTES,
	FIGURE_LIVE_BLOCKS,
	FIGURE_LIVE_BYTES,
	FIGURE_PEAK_BYTES,
	STACK_FIGURES
};

/* The allocations of one whole stack, with its lines. */
struct stack_figures {
	const struct stack *stack;
	uint64_t figures[STACK_FIGURES];
};

/* Starts zeroed. */
struct profile {
	bool is_measured;
	uint64_t totals[SITE_MEASURES];
	uint64_t omitted_calls; /* of processes of which a fold has kept only the verdict */
	ARRAY(struct site) sites;
	struct id_map site_index; /* index + 1 */
	struct call_tree calls;   /* with the weights that were asked for, but never the leaked */
	struct bucket sizes[SIZE_BUCKETS], lifetimes[LIFETIME_BUCKETS];
	struct timeline timeline;
	ARRAY(struct stack_figures) stacks; /* if they were asked for */
	struct id_map stack_index;          /* index + 1 */
	struct holders holders;             /* also without the rest, if there is a window */
	struct mapping_sites mappings;
};

void profile_free(struct profile *profile);

/* The index of the site at this frame, which may be NULL; added if it is new. */
uint32_t profile_site_at(struct profile *profile, const struct frame *frame);
/* Adds an amount to a site, or raises it to that where the measure is a maximum. */
void profile_count(struct profile *profile, uint32_t site, enum measure measure, uint64_t amount);
/* The figures of this stack, which is of the result's pool; added if it is new. */
uint64_t *profile_stack_figures(struct profile *profile, const struct stack *stack);
/* For when another process has peaked higher. */
void profile_forget_peak(struct profile *profile);

/* The sites that have any of the measure, the most first, ended by NULL. The caller frees it. */
const struct site **profile_rank(const struct profile *profile, enum measure measure);

static inline uint64_t size_bucket_limit(size_t bucket)
{
	return (uint64_t)1 << (bucket + SMALLEST_SIZE_LOG2);
}
