/* record --max-trace-size, and reports that need no events. */
#include "support/live.h"

#include "host/trace/reader.h"

enum {
	LIMIT = 128 << 10
};

#define LIMITED "--max-trace-size=128K"
/* All that is the same in two runs of one program. */
#define FIGURES                                                                                    \
	"jq -c '[(.summary | del(.peak_rss_bytes, .resident)), .verdict, "                         \
	"[.findings[] | .fingerprint, .count, .bytes, .request], "                                 \
	"(.profile | .peak, .allocations, .mappings, .sizes | del(.[].growth_bytes))]'"

static const char *const modes[] = { "--mode=debug", "--mode=release" };

static long size_of(const char *path)
{
	return strtol(output_of("stat -c %%s %s", path), NULL, 10);
}

static void figures_stay_exact(void **state)
{
	(void)state;
	build_program("churns_on_request.c", "");
	for (size_t i = 0; i < COUNT_OF(modes); i++) {
		run_expecting(0, "heaptrace record %s -o whole.bin ./app <<<300000", modes[i]);
		run_expecting(0, "heaptrace record %s " LIMITED " ./app <<<300000", modes[i]);
		assert_true(size_of("whole.bin") > 4 * LIMIT);
		assert_true(size_of("trace.bin") <= LIMIT);
		assert_string_equal(
			run_expecting(1, "heaptrace report --json --top=9 whole.bin | " FIGURES)
				.out,
			run_expecting(1, "heaptrace report --json --top=9 | " FIGURES).out);
		struct json_object *report = json_from(1, "heaptrace report --json --top=9");

		assert_int_equal(json_number(report, "/summary/lost_blocks"), 15);
		assert_int_equal(json_number(report, "/summary/peak_mapped_bytes"), 3 << 20);
		assert_string_equal(json_text(report, "/profile/peak/0/function"), "spike");
		assert_string_equal(json_text(report, "/profile/growing/0/function"), "remember");
	}
	assert_string_equal(output_of("ls trace*"), "trace.bin\ntrace.bin.old\n");
	assert_string_equal(output_of("stat -c %%a trace.bin"), "600\n");
	run_expecting(1, "heaptrace check " LIMITED " ./app <<<100000");
}

static size_t count_verdict_digests(void)
{
	struct failure failure;
	struct trace *trace = trace_open("trace.bin", &failure);
	const struct trace_catalog *catalog = trace_catalog(trace);
	size_t count = 0;

	for (size_t id = 1; id < catalog->processes.count; id++)
		count += catalog->processes.items[id].digests[DIGEST_VERDICT].is_present;
	trace_close(trace);
	return count;
}

/* A profile makes the report read every event. */
static void stored_verdicts_are_those_of_the_events(void **state)
{
	static const char *const programs[] = { "loses_tree_and_ring.c",
		                                "forked_workers_each_leak.c",
		                                "leaks_in_templates.cpp" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(programs); i++) {
		build_program(programs[i], "-pthread");
		for (size_t j = 0; j < COUNT_OF(modes); j++) {
			run_expecting(0, "heaptrace record %s ./app", modes[j]);
			struct json_object *stored = json_report(1);
			struct json_object *counted =
				json_from(1, "heaptrace report --json --top=1");

			assert_int_equal(count_verdict_digests(),
			                 json_length(stored, "/processes"));
			json_object_object_del(counted, "profile");
			assert_string_equal(json_object_to_json_string(stored),
			                    json_object_to_json_string(counted));
		}
	}
}

static void commands_that_need_the_events_say_so(void **state)
{
	(void)state;
	build_program("churns_on_request.c", "");
	run_live(LIMITED, "say 1000; heaptrace snapshot $app; say 1000; heaptrace snapshot $app;"
	                  "say 200000");
	struct json_object *since = json_from(1, "heaptrace report --json --since=2");

	assert_string_equal(json_text(since, "/window/groups/1/function"), "remember");
	assert_int_equal(json_number(since, "/window/groups/1/count"), 400);
	assert_one_line(run_expecting(2, "heaptrace report --since=1 --until=2").err,
	                "--max-trace-size");
	assert_one_line(run_expecting(2, "heaptrace replay").err, "--max-trace-size");
	assert_one_line(run_expecting(3, "heaptrace dump --format=jsonl >events").err,
	                "--max-trace-size");
	run_expecting(0, "heaptrace import events -o imported.bin");
	assert_contains(run_expecting(1, "heaptrace report imported.bin").out, "--max-trace-size");
}

/* It folds all the time, so most of these kills come in the middle of a fold. */
static void a_killed_recorder_leaves_a_readable_trace(void **state)
{
	(void)state;
	build_program("churns_on_request.c", "");
	for (int steps = 100000; steps < 200000; steps += 20000) {
		run_expecting(0,
		              LIVE "start_app --mode=release --max-trace-size=64K; say %d;"
		                   "kill -KILL $recorder; hang_up",
		              steps);
		struct json_object *report = json_report(3);

		assert_true(json_number(report, "/summary/allocations") > steps / 2);
		assert_true(json_number(report, "/summary/peak_bytes") > 3 << 20);
		assert_contains(json_object_to_json_string(json_at(report, "/incomplete")),
		                "cut short");
	}
	run_expecting(0, "cp trace.bin trace.bin.folding; heaptrace record " LIMITED " true");
	run_expecting(1, "test -e trace.bin.folding");
}

static void bad_sizes_and_places_are_refused(void **state)
{
	(void)state;
	assert_contains(run_expecting(125, "heaptrace record --max-trace-size=63K true").err,
	                "64K");
	assert_one_line(run_expecting(125, "heaptrace record " LIMITED " -o /dev/null true").err,
	                "regular file");
	write_file("trace.bin.folding", "notes");
	assert_one_line(run_expecting(125, "heaptrace record " LIMITED " true").err,
	                "trace.bin.folding");
	assert_string_equal(output_of("cat trace.bin*"), "notes");
}

static void a_moved_trace_stays_whole_and_harms_no_other_file(void **state)
{
	(void)state;
	build_program("churns_on_request.c", "");
	struct outcome outcome =
		run_expecting(125, LIVE "start_app " LIMITED "; mv trace.bin moved.bin;"
	                                "echo notes >trace.bin; say 200000; finish");

	assert_one_line(outcome.err, "cannot keep");
	assert_string_equal(output_of("cat trace.bin*"), "notes\n");
	run_expecting(1, "heaptrace report moved.bin");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(figures_stay_exact),
		scratch_test(stored_verdicts_are_those_of_the_events),
		scratch_test(commands_that_need_the_events_say_so),
		scratch_test(a_killed_recorder_leaves_a_readable_trace),
		scratch_test(bad_sizes_and_places_are_refused),
		scratch_test(a_moved_trace_stays_whole_and_harms_no_other_file),
	};

	return cmocka_run_group_tests_name("size limit", tests, NULL, NULL);
}
