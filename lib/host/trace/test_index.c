#include "host/trace/test_index.h"

#include "host/trace/totals.h"

#include <sys/param.h>

/* A thread takes request numbers in ranges of this size, so within one they only rise. */
enum {
	REQUEST_RANGE = 1024
};

static uint64_t range_of(uint64_t request)
{
	return (request - 1) / REQUEST_RANGE + 1;
}

static void add_run(struct test_runs *runs, struct test_run run)
{
	uint64_t *newest = id_map_slot(&runs->newest, range_of(run.first_request));

	if (*newest && runs->all.items[*newest - 1].tests_begun == run.tests_begun)
		return;
	array_push(&runs->all, run);
	array_push(&runs->older, *newest);
	*newest = runs->all.count;
}

void test_runs_take(struct test_runs *runs, size_t tests_begun, const struct trace_event *events,
                    size_t count)
{
	uint64_t last_range = 0;

	for (size_t i = 0; tests_begun && i < count; i++) {
		uint64_t request = events[i].block.request;

		if (range_of(request) == last_range || events[i].kind != EVENT_ALLOC)
			continue;
		last_range = range_of(request);
		add_run(runs, (struct test_run){ request, tests_begun });
	}
}

void test_runs_free(struct test_runs *runs)
{
	array_free(&runs->all);
	array_free(&runs->older);
	id_map_free(&runs->newest);
}

void test_index_begin(struct test_index *index, const struct trace_process *process,
                      const struct trace_digest *digest)
{
	*index = (struct test_index){ process, .events = totals_events(&digest->totals) };
	for (size_t i = 0; i < digest->test_runs.count; i++)
		add_run(&index->runs, digest->test_runs.items[i]);
}

void test_index_take(struct test_index *index, const struct trace_event *events, size_t count)
{
	const struct trace_test *tests = index->process->tests.items;

	while (count) {
		uint64_t next = index->begun_by_events < index->process->tests.count
		                        ? tests[index->begun_by_events].events
		                        : UINT64_MAX;
		size_t before_next = MIN(count, next - MIN(next, index->events));

		test_runs_take(&index->runs, index->begun_by_events, events, before_next);
		index->events += before_next;
		events += before_next;
		count -= before_next;
		index->begun_by_events += count != 0;
	}
}

static const struct trace_test *running(const struct test_index *index, size_t begun)
{
	const struct trace_test *test = begun ? &index->process->tests.items[begun - 1] : NULL;

	return test && test->name ? test : NULL;
}

const struct trace_test *test_of_next_error(struct test_index *index)
{
	while (index->begun_by_errors < index->process->tests.count &&
	       index->process->tests.items[index->begun_by_errors].errors <= index->errors)
		index->begun_by_errors++;
	index->errors++;
	return running(index, index->begun_by_errors);
}

const struct trace_test *test_of_request(const struct test_index *index, uint64_t request)
{
	const struct test_runs *runs = &index->runs;
	const uint64_t *newest = request ? id_map_find(&runs->newest, range_of(request)) : NULL;

	for (size_t at = newest ? *newest : 0; at; at = runs->older.items[at - 1])
		if (runs->all.items[at - 1].first_request <= request)
			return running(index, runs->all.items[at - 1].tests_begun);
	return NULL;
}

void test_index_free(struct test_index *index)
{
	test_runs_free(&index->runs);
}
