/* Snapshots and reports of running programs. All are driven through pipes, so none has to wait. */
#include "support/live.h"

static const char *const modes[] = { "--mode=debug", "--mode=release" };

static struct json_object *json_in(const char *path)
{
	return json_from(0, "cat %s", path);
}

static void report_of_a_running_program_catches_up(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	run_live("",
	         "say 100;"
	         "await_output '\"count\": *100,.*\"remember\"' live.json heaptrace report --json");
	struct json_object *report = json_in("live.json");

	assert_string_equal(json_text(report, "/verdict"), "incomplete");
	assert_string_equal(json_text(report, "/findings/0/kind"), "unfreed");
	assert_contains(json_text(report, "/findings/0/file"), "slow_leak_server.c");
}

static void report_shows_the_latest_snapshot(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	for (size_t i = 0; i < COUNT_OF(modes); i++) {
		struct outcome outcome = run_live(
			modes[i],
			"heaptrace snapshot $app; save_report 3 0.json;"
			"say 101; heaptrace snapshot $app; save_report 1 1.json;"
			"say thread; say 101; heaptrace snapshot $recorder; save_report 1 2.json");
		struct json_object *last = json_in("2.json");

		assert_contains(outcome.out, "snapshot 1 of process ");
		assert_contains(outcome.out, "snapshot 3 of process ");
		assert_contains(outcome.out, "/trace.bin\n");
		assert_string_equal(json_text(json_in("0.json"), "/verdict"), "incomplete");
		assert_int_equal(json_number(json_in("0.json"), "/summary/lost_blocks"), 0);
		assert_int_equal(json_number(json_in("1.json"), "/summary/lost_blocks"), 10);
		assert_string_equal(json_text(last, "/verdict"), "fail");
		assert_string_equal(json_text(last, "/findings/0/function"), "handle_request");
		assert_int_equal(json_number(last, "/findings/0/bytes"), 20 * 48);
	}
}

static void snapshot_checks_the_guards(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	run_live("--access=none", "say overflow; heaptrace snapshot $app; heaptrace snapshot $app;"
	                          "save_report 1 live.json");
	struct json_object *report = json_in("live.json");

	assert_string_equal(json_text(report, "/findings/0/kind"), "overflow");
	assert_string_equal(json_text(report, "/findings/0/moment"), "check");
	assert_int_equal(json_number(report, "/summary/errors"), 1);
}

static void error_in_a_snapshot_aborts_if_asked(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	run_expecting(134, LIVE "ulimit -c 0; start_app --access=none --on-error=abort;"
	                        "say overflow; heaptrace snapshot $app; wait $recorder");
	assert_string_equal(json_text(json_report(1), "/findings/0/kind"), "overflow");
}

static void recorder_stands_for_all_its_processes(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	struct outcome outcome =
		run_live("", "say fork; heaptrace snapshot $recorder; heaptrace snapshot $app");

	assert_contains(outcome.out, "snapshot 1 of 2 processes is in ");
	assert_contains(outcome.out, "snapshot 2 of process ");
}

static void stopped_process_is_named_and_left_alone(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	struct outcome outcome =
		run_live("", "kill -STOP $app; await_state T;"
	                     "heaptrace snapshot $app || echo $?; kill -CONT $app");

	assert_string_equal(outcome.out, "3\n");
	assert_one_line(outcome.err, "It is stopped");
}

static void other_processes_are_refused(void **state)
{
	(void)state;
	assert_one_line(run_expecting(2, "heaptrace snapshot $$; exit").err,
	                "is not being recorded");
	assert_one_line(run_expecting(2, "heaptrace snapshot 99999999").err, "there is no process");
	assert_one_line(run_expecting(2, "heaptrace snapshot 0").err, "expected a process ID");
	assert_one_line(run_expecting(2, "heaptrace snapshot app").err, "expected a process ID");
	assert_one_line(run_expecting(2, "heaptrace snapshot").err, "expected one process ID");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(report_of_a_running_program_catches_up),
		scratch_test(report_shows_the_latest_snapshot),
		scratch_test(snapshot_checks_the_guards),
		scratch_test(error_in_a_snapshot_aborts_if_asked),
		scratch_test(recorder_stands_for_all_its_processes),
		scratch_test(stopped_process_is_named_and_left_alone),
		scratch_test(other_processes_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
