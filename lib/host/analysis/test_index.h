/* During which test case each of a process's blocks was allocated, and each error happened. */
#pragma once

#include "host/trace/model.h"
#include "host/util/id_map.h"

/* Consecutive requests of one test. */
struct test_run {
	uint64_t first_request;
	const struct trace_test *test;
	size_t older; /* in the same range: index + 1 */
};

/* Starts zeroed, but for `process`. */
struct test_index {
	const struct trace_process *process;
	uint64_t events, errors;                 /* taken so far */
	size_t begun_by_events, begun_by_errors; /* how many of the process's tests */
	struct id_map newest_runs;               /* by a range of requests: index + 1 */
	ARRAY(struct test_run) runs;
};

/* All the allocations and frees, in order. */
void test_index_take(struct test_index *index, const struct trace_event *events, size_t count);
/* To be called once for each error, in order. NULL outside tests. */
const struct trace_test *test_of_next_error(struct test_index *index);
/* For a request that has been taken. NULL outside tests. */
const struct trace_test *test_of_request(const struct test_index *index, uint64_t request);
void test_index_free(struct test_index *index);
