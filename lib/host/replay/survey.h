/* A first look at a process's events: what its replay will need. */
#pragma once

#include "host/replay/protocol.h"
#include "host/trace/reader.h"
#include "host/util/id_map.h"
#include "shared/base/compiler.h"

struct surveyed_thread {
	uint64_t first_event, last_event;
	uint32_t lane;
	bool reuses_lane; /* that of a thread which had ended */
};

struct surveyed_error {
	struct heap_error error;
	uint64_t ordinal; /* among the process's errors, from 1 */
	bool is_sample;   /* the first with its stacks; only a few are kept */
	bool is_live;     /* its block, when the error came to light */
};

struct survey {
	struct trace *trace;
	uint32_t process;
	uint64_t until; /* the last request to replay, or 0 */
	bool reaches_until;
	uint64_t operations, peak_bytes, peak_blocks;
	uint32_t calls; /* a bit for each enum heap_call */
	bool has_aligned_new;
	uint32_t lane_count;
	ARRAY(struct surveyed_thread) threads;
	struct id_map thread_index;          /* thread + 1 to index + 1 */
	ARRAY(struct surveyed_error) errors; /* by request */
};

/* Fills a survey whose first three members are set. */
void survey_take(struct survey *survey);
void survey_free(struct survey *survey);

static_assert(CALL_REALLOC + 1 == CALL_MEMALIGN && CALL_MEMALIGN + 2 == CALL_ALIGNED_ALLOC &&
                      CALL_PVALLOC + 1 == CALL_NEW && CALL_FREE + 3 == CALL_COUNT,
              "the replay tells unaligned, aligned, C++ and releasing calls by their ranges");

/* The operation that repeats an allocation. A call that could not have made it is replaced. */
static inline struct op op_for_allocation(const struct trace_event *event)
{
	enum {
		POINTER_LOG2 = 3,
		PAGE_LOG2 = 12
	};
	struct op op = { .size = event->block.size,
		         .code = OP_ALLOCATE,
		         .call = event->call,
		         .alignment_log2 = event->alignment_log2 };

	if (op.call >= CALL_FREE)
		op.call = CALL_MALLOC;
	if (event->resized) {
		op.call = CALL_REALLOC;
		op.alignment_log2 = 0;
	} else if (op.call == CALL_VALLOC || op.call == CALL_PVALLOC) {
		op.alignment_log2 = PAGE_LOG2;
	} else if (op.call >= CALL_MEMALIGN && op.call <= CALL_ALIGNED_ALLOC) {
		op.alignment_log2 = op.alignment_log2 ? op.alignment_log2 : POINTER_LOG2;
	} else if (op.alignment_log2) {
		op.call = op.call < CALL_MEMALIGN ? CALL_POSIX_MEMALIGN : op.call;
	} else if (op.call != CALL_NEW_NOTHROW && op.call != CALL_NEW_ARRAY_NOTHROW) {
		op.code = OP_ALLOCATE_SIMPLE;
	}
	return op;
}
