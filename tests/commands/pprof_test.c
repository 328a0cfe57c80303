/* --format=pprof, read by the real pprof, which comes with Go. */
#include "support/live.h"

#include <stdlib.h>

/* The sum of one kind of sample, over the stacks that pass through a function. */
static int64_t total_of(const char *sample_type, const char *function)
{
	return strtoll(
		output_of(
			"go tool pprof -sample_index=%s -focus='%s' -unit=B -nodefraction=0 -top heap.pb.gz |"
			"sed -nE 's/^Showing nodes accounting for ([0-9]+).*/\\1/p'",
			sample_type, function),
		NULL, 10);
}

static void totals_are_those_of_the_summary(void **state)
{
	static const char *const pairs[][2] = { { "alloc_objects", "/summary/allocations" },
		                                { "alloc_space", "/summary/allocated_bytes" },
		                                { "inuse_objects", "/summary/unfreed_blocks" },
		                                { "inuse_space", "/summary/unfreed_bytes" },
		                                { "peak_space", "/summary/peak_bytes" } };

	(void)state;
	build_program("holds_containers.cpp", "-O2");
	run_expecting(0, "heaptrace record sh -c './app; ./app'; rm app");
	struct json_object *report = json_report(0);

	run_expecting(0, "heaptrace report --format=pprof >heap.pb.gz; gzip -t heap.pb.gz");
	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		assert_int_equal(total_of(pairs[i][0], ""), json_number(report, pairs[i][1]));
	assert_int_equal(total_of("inuse_space", "shop::fill"), 2 * 500 * 1000);
	struct outcome listing = run_expecting(0, "go tool pprof -list=shop::fill heap.pb.gz");

	assert_contains(listing.out, "order.lines.resize(1000);");
	assert_string_equal(listing.err, "");
}

static void with_a_window_its_blocks_are_in_use(void **state)
{
	(void)state;
	build_program("holds_memory.c", "");
	run_live("", "say 100; heaptrace snapshot $app; say 30; heaptrace snapshot $app; say 5");
	run_expecting(0, "heaptrace report --since=1 --until=2 --format=pprof:heap.pb.gz");
	assert_int_equal(total_of("inuse_objects", ""), 2 * 30);
	assert_int_equal(total_of("inuse_space", "make_value"), 30 * 100);
}

static void an_empty_heap_and_odd_names_open(void **state)
{
	(void)state;
	run_expecting(
		0, "heaptrace check --format=pprof:heap.pb.gz true; go tool pprof -raw heap.pb.gz");
	write_file("log.jsonl", "{\"event\":\"alloc\",\"size\":7,\"function\":\"a\\nb\\u00e9\"}\n"
	                        "{\"event\":\"alloc\",\"size\":20}\n");
	run_expecting(0, "heaptrace import log.jsonl");
	run_expecting(1, "heaptrace report --format=pprof:heap.pb.gz");
	assert_int_equal(total_of("inuse_space", ""), 27);
	assert_int_equal(total_of("inuse_space", "b\xC3\xA9"), 7);
}

static void it_needs_a_file_and_a_trace(void **state)
{
	(void)state;
	assert_one_line(run_expecting(2, "heaptrace check --format=pprof true").err,
	                "--format=pprof:heap.pb.gz");
	run_expecting(0, "heaptrace check --format=json:report.json true");
	assert_one_line(run_expecting(2, "heaptrace report --format=pprof:out report.json").err,
	                "needs traces");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(totals_are_those_of_the_summary),
		scratch_test(with_a_window_its_blocks_are_in_use),
		scratch_test(an_empty_heap_and_odd_names_open),
		scratch_test(it_needs_a_file_and_a_trace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
