/* What a profile needs of one process's events, counted by stack. A fold stores it. */
#pragma once

#include "host/trace/model.h"
#include "host/util/id_map.h"

/*
 * Bytes that are live now, and those that were live when the heap was last at a high. To save
 * visiting every level at each new high, highs are numbered: a level that holds an older number has
 * not changed since, so its `now` is its value at the high.
 */
struct level {
	uint64_t now, at_high, high_number;
};

static inline uint64_t level_at_high(const struct level *level, uint64_t high_number)
{
	return level->high_number == high_number ? level->at_high : level->now;
}

/* `change` wraps round for a free. */
static inline void level_change(struct level *level, uint64_t high_number, uint64_t change)
{
	level->at_high = level_at_high(level, high_number);
	level->high_number = high_number;
	level->now += change;
}

struct moment {
	uint64_t time_us, events, allocations, live_bytes;
};

enum {
	SMALLEST_SIZE_LOG2 = 3,
	SIZE_BUCKETS = 46, /* bucket N has the sizes up to 8 << N */
	TALLY_MAX_SAMPLES = 128
};

enum lifetime {
	LIFETIME_TEMPORARY,
	LIFETIME_10_MS, /* under that; traces keep no finer time than a few milliseconds */
	LIFETIME_100_MS,
	LIFETIME_1_S,
	LIFETIME_10_S,
	LIFETIME_100_S,
	LIFETIME_LONGER,
	LIFETIME_UNTIMED, /* freed, in a log without a clock */
	LIFETIME_UNFREED,
	LIFETIME_BUCKETS
};

struct bucket {
	uint64_t count, bytes;
};

struct stack_tally {
	struct level level; /* its highs are the process's peaks */
	uint64_t allocations, allocated_bytes, temporary, reallocs;
	uint64_t longest_chain;
};

struct stack_bytes {
	uint32_t stack;
	uint64_t bytes;
};

/* What each stack held at one moment. */
struct tally_sample {
	struct moment moment;
	ARRAY(struct stack_bytes) stacks;
};

struct tally {
	struct stack_tally *stacks; /* by the catalog's ID */
	size_t stack_count;
	ARRAY(uint32_t) used; /* the stacks that have allocated */
	struct bucket sizes[SIZE_BUCKETS], lifetimes[LIFETIME_BUCKETS];
	struct moment now, peak;
	uint64_t peak_number;
	ARRAY(struct tally_sample) samples; /* of folded events, in order */

	bool has_clock;
	uint32_t thread;
	uint64_t newest;                /* the request that this thread made last */
	struct id_map newest_by_thread; /* for the others, by thread + 1 */
	struct id_map chains;           /* by request: how many reallocs led to the live block */
	uint64_t resized_chain; /* of the block freed last, for the second half of a realloc */
};

void tally_init(struct tally *tally, size_t stack_count);
void tally_free(struct tally *tally);
/* For each process in turn. */
void tally_begin(struct tally *tally, const struct trace_process *process);
void tally_count(struct tally *tally, const struct trace_event *events, size_t count);
/* Saves `newest` in `newest_by_thread`, and loads it for that thread. */
void tally_switch_thread(struct tally *tally, uint32_t thread);
/* Adds a sample of the present, or of the peak, in its place among the others. */
void tally_add_sample(struct tally *tally, bool at_peak);
