/*
 * What heaptrace shares with a worker: the fresh process that makes the calls. They take turns.
 * heaptrace decodes a batch of operations and sends one byte; the worker runs it and answers.
 *
 *   [ struct shared_area ][ operations ][ their requests ][ slots: a pointer per live block ][
 * errors ]
 */
#pragma once

#include "shared/base/finding_kinds.h"
#include "shared/base/options.h"

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>

enum {
	WORKER_SOCKET_FD = 3,
	WORKER_AREA_FD,
	WORKER_STDERR_FD, /* becomes 2 once the dynamic linker has had its say */
	WORKER_LIBRARY_FD,
	WORKER_FD_END
};

enum {
	ORDER_RUN_BATCH = 'w',
	ORDER_FINISH = 'f'
};

enum {
	MAX_LANES = 512,
	LATENCY_STEPS = 16, /* buckets to each doubling */
	LATENCY_BUCKETS = 64 * LATENCY_STEPS
};

enum op_code {
	OP_ALLOCATE_SIMPLE, /* a call that takes only the size */
	OP_RELEASE_SIMPLE,  /* a call that takes only the pointer */
	OP_ALLOCATE,
	OP_RELEASE,
	OP_RESIZE,     /* describes the old block; the next operation describes the new one */
	OP_SIGNAL,     /* this lane has now given `size` signals in the batch */
	OP_WAIT,       /* until lane `slot` has given `size` signals */
	OP_NEW_THREAD, /* the thread ends, and a new one goes on with the lane; never in lane 0 */
	OP_KEEP,       /* error number `size` concerns the block in `slot` */
	OP_ERROR       /* repeats error number `size` */
};

struct op {
	uint64_t size;
	uint32_t slot;
	uint8_t code;
	uint8_t call;           /* enum heap_call */
	uint8_t alignment_log2; /* or 0 */
	uint8_t guard;          /* enum guard_style, for the debug heap */
};

/* A lane is the work of one thread, or of several that lived one after another. */
struct area_lane {
	_Alignas(64) uint32_t first;
	uint32_t count;
	const struct op *volatile current; /* as the worker addresses it; NULL between batches */
};

enum error_outcome {
	OUTCOME_UNTRIED,
	OUTCOME_UNNOTICED,
	OUTCOME_CRASHED, /* the process died, but not by a check of the allocator */
	OUTCOME_NOTICED
};

struct replayed_error {
	struct heap_error error;
	char *block; /* where the worker has it */
	bool is_live;
	uint8_t outcome;
};

enum run_kind {
	RUN_TIMED,
	RUN_LATENCY,
	RUN_VERIFY,
	RUN_ERRORS
};

struct shared_area {
	struct area_lane lanes[MAX_LANES];

	/* Set before the worker starts. */
	uint64_t op_capacity, slot_count, error_count; /* errors are sorted by request */
	uint32_t lane_count;
	uint32_t calls; /* a bit for each enum heap_call that will be made */
	enum run_kind kind;
	bool on_debug_heap, has_aligned_new;

	/* Set by the worker. */
	uint8_t stopped_call; /* that of `stopped_request` */
	const struct op *ops; /* area_ops(), as it addresses that */
	uint64_t nanoseconds;
	uint64_t latencies[LATENCY_BUCKETS];
	uint64_t stopped_request; /* where it crashed, or what `problem` concerns */
	char problem[512];
	char served_by[4096];
};

static_assert(CALL_COUNT <= 32, "`calls` has a bit for each enum heap_call");
static_assert(sizeof(struct op) == 16, "each enum in an operation takes one byte");

static inline struct op *area_ops(struct shared_area *area)
{
	return (struct op *)(area + 1);
}

static inline uint64_t *area_requests(struct shared_area *area)
{
	return (uint64_t *)(area_ops(area) + area->op_capacity);
}

/* That of the new block, for a realloc. */
static inline uint64_t area_request_of(struct shared_area *area, const struct op *op)
{
	return area_requests(area)[op - area_ops(area) + (op->code == OP_RESIZE)];
}

static inline char **area_slots(struct shared_area *area)
{
	return (char **)(area_requests(area) + area->op_capacity);
}

static inline struct replayed_error *area_errors(struct shared_area *area)
{
	return (struct replayed_error *)(area_slots(area) + area->slot_count);
}

static inline size_t area_size(const struct shared_area *area)
{
	return sizeof *area + area->op_capacity * (sizeof(struct op) + sizeof(uint64_t)) +
	       area->slot_count * sizeof(char *) +
	       area->error_count * sizeof(struct replayed_error);
}

/* The index of the first error whose request is not below this one. */
static inline size_t area_first_error(struct shared_area *area, uint64_t request)
{
	size_t low = 0;

	for (size_t high = area->error_count; low < high;) {
		size_t middle = (low + high) / 2;

		if (area_errors(area)[middle].error.request < request)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct error_range {
	size_t first, end;
};

static inline struct error_range area_errors_about(struct shared_area *area, uint64_t request)
{
	return (struct error_range){ area_first_error(area, request),
		                     area_first_error(area, request + 1) };
}

static inline size_t latency_bucket(uint64_t nanoseconds)
{
	size_t shift = (size_t)(__builtin_clzll(LATENCY_STEPS) -
	                        __builtin_clzll(nanoseconds | LATENCY_STEPS));

	return shift * LATENCY_STEPS + (nanoseconds >> shift);
}

/* The longest time that falls into the bucket. */
static inline uint64_t latency_of_bucket(size_t bucket)
{
	size_t shift = bucket < LATENCY_STEPS ? 0 : bucket / LATENCY_STEPS - 1;

	return ((bucket - shift * LATENCY_STEPS + 1) << shift) - 1;
}

static inline bool error_is_bad_free(const struct heap_error *error)
{
	return kind_has_class(error->kind, FINDING_CLASS_BAD_FREE);
}

static inline bool error_is_read(const struct heap_error *error)
{
	return error->is_read || error->kind == ERROR_READ_AFTER_FREE;
}

/*
 * Farther than 4 bytes from a block, a neighbour could be hit or blamed, and the replay need not
 * have the same neighbours. A block with page guards has none.
 */
static inline enum guard_style guard_that_catches(const struct heap_error *error)
{
	bool is_freed =
		error->kind == ERROR_READ_AFTER_FREE || error->kind == ERROR_WRITE_AFTER_FREE;
	int64_t reach = is_freed && error->moment == MOMENT_ACCESS ? 0 : 4;
	bool is_near = error->offset < (int64_t)error->size + reach &&
	               error->offset + (int64_t)error->length > -reach;

	return is_near || error_is_bad_free(error) ? GUARD_BYTES : GUARD_PAGE;
}

/* The right way to release what `call` allocated. */
static inline enum heap_call call_releasing(enum heap_call call)
{
	if (call_family(call) == FAMILY_NEW)
		return CALL_DELETE;
	return call_family(call) == FAMILY_NEW_ARRAY ? CALL_DELETE_ARRAY : CALL_FREE;
}
