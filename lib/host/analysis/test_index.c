#include "host/analysis/test_index.h"

/* A thread takes request numbers in ranges of this size, so within one they only rise. */
enum {
	REQUEST_RANGE = 1024
};

static uint64_t range_of(uint64_t request)
{
	return (request - 1) / REQUEST_RANGE + 1;
}

static const struct trace_test *running(const struct test_index *index, size_t begun)
{
	const struct trace_test *test = begun ? &index->process->tests.items[begun - 1] : NULL;

	return test && test->name ? test : NULL;
}

void test_index_take(struct test_index *index, const struct trace_event *events, size_t count)
{
	const struct trace_process *process = index->process;

	for (size_t i = 0; i < count && process->tests.count; i++, index->events++) {
		if (events[i].kind != EVENT_ALLOC)
			continue;
		while (index->begun_by_events < process->tests.count &&
		       process->tests.items[index->begun_by_events].events <= index->events)
			index->begun_by_events++;
		const struct trace_test *test = running(index, index->begun_by_events);
		uint64_t request = events[i].block.request;
		uint64_t *newest = id_map_slot(&index->newest_runs, range_of(request));

		if (*newest && index->runs.items[*newest - 1].test == test)
			continue;
		array_push(&index->runs, (struct test_run){ request, test, *newest });
		*newest = index->runs.count;
	}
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
	const uint64_t *newest = request && index->runs.count
	                                 ? id_map_find(&index->newest_runs, range_of(request))
	                                 : NULL;

	for (size_t at = newest ? *newest : 0; at; at = index->runs.items[at - 1].older)
		if (index->runs.items[at - 1].first_request <= request)
			return index->runs.items[at - 1].test;
	return NULL;
}

void test_index_free(struct test_index *index)
{
	id_map_free(&index->newest_runs);
	array_free(&index->runs);
}
