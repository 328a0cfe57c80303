/* During which test case each of a process's blocks was allocated, and each error happened. */
#pragma once

#include "host/trace/model.h"
#include "host/util/id_map.h"

/* A thread takes request numbers in ranges of this size, so within one they only rise. */
enum {
	TEST_REQUEST_RANGE = 1024
};

/* Starts zeroed. */
struct test_runs {
	test_run_array all;
	ARRAY(size_t) older;  /* for each, the run before it in its range of requests: index + 1 */
	struct id_map newest; /* by range: index + 1 */
	size_t tests_begun;
	uint64_t last_range; /* that has a run since the last test began, or 0 */
};

void test_runs_add(struct test_runs *runs, struct test_run run);

static inline uint64_t test_range_of(uint64_t request)
{
	return (request - 1) / TEST_REQUEST_RANGE + 1;
}

static inline void test_runs_begin_test(struct test_runs *runs)
{
	runs->tests_begun++;
	runs->last_range = 0;
}

/* For each allocation in turn. */
static inline void test_runs_take(struct test_runs *runs, uint64_t request)
{
	if (runs->tests_begun && test_range_of(request) != runs->last_range) {
		runs->last_range = test_range_of(request);
		test_runs_add(runs, (struct test_run){ request, runs->tests_begun });
	}
}

void test_runs_free(struct test_runs *runs);

struct test_index {
	const struct trace_process *process;
	uint64_t events, errors; /* taken so far */
	size_t begun_by_errors;  /* how many of the process's tests */
	struct test_runs runs;
};

/* Begins after the events of the digest, which need not be present. */
void test_index_begin(struct test_index *index, const struct trace_process *process,
                      const struct trace_digest *digest);
/* All later allocations and frees, in order. */
void test_index_take(struct test_index *index, const struct trace_event *events, size_t count);
/* To be called once for each error, in order. NULL outside tests. */
const struct trace_test *test_of_next_error(struct test_index *index);
/* For a request that has been taken. NULL outside tests. */
const struct trace_test *test_of_request(const struct test_index *index, uint64_t request);
void test_index_free(struct test_index *index);
