#include "host/trace/test_index.h"

#include "host/trace/totals.h"

void test_runs_add(struct test_runs *runs, struct test_run run)
{
	uint64_t *newest = id_map_slot(&runs->newest, test_range_of(run.first_request));

	if (*newest && runs->all.items[*newest - 1].tests_begun == run.tests_begun)
		return;
	array_push(&runs->all, run);
	array_push(&runs->older, *newest);
	*newest = runs->all.count;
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
		test_runs_add(&index->runs, digest->test_runs.items[i]);
}

void test_index_take(struct test_index *index, const struct trace_event *events, size_t count)
{
	const struct trace_process *process = index->process;
	struct test_runs *runs = &index->runs;

	for (size_t i = 0; i < count && process->tests.count; i++, index->events++) {
		while (runs->tests_begun < process->tests.count &&
		       process->tests.items[runs->tests_begun].events <= index->events)
			test_runs_begin_test(runs);
		if (events[i].kind == EVENT_ALLOC)
			test_runs_take(runs, events[i].block.request);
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
	const uint64_t *newest =
		request ? id_map_find(&runs->newest, test_range_of(request)) : NULL;

	for (size_t at = newest ? *newest : 0; at; at = runs->older.items[at - 1])
		if (runs->all.items[at - 1].first_request <= request)
			return running(index, runs->all.items[at - 1].tests_begun);
	return NULL;
}

void test_index_free(struct test_index *index)
{
	test_runs_free(&index->runs);
}
