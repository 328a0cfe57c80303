/* Snapshots and reports of running programs. All are driven through pipes, so none has to wait. */
#include "support/live.h"
#include "support/shell.h"

static const char *const modes[] = { "--mode=debug", "--mode=release" };

static struct json_object *json_in(const char *path)
{
	return parse_json(run_expecting(0, "cat %s", path).out);
}

static void report_of_a_running_program_catches_up(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	run_expecting(0,
	              LIVE_START "say 100; until heaptrace report --json >live.json; "
	                         "grep -q '\"count\": *100,.*\"remember\"' live.json; do sleep "
	                         "0.1; done" LIVE_FINISH,
	              "");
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
		struct outcome outcome = run_expecting(
			0,
			LIVE_START
			"heaptrace snapshot $app; heaptrace report --json >0.json || true; "
			"say 101; heaptrace snapshot $app; heaptrace report --json >1.json "
			"|| true; "
			"say thread; say 101; heaptrace snapshot $recorder; "
			"heaptrace report --json >2.json || true" LIVE_FINISH "; rm in out",
			modes[i]);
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
	run_expecting(0,
	              LIVE_START "say overflow; heaptrace snapshot $app; heaptrace snapshot $app; "
	                         "heaptrace report --json >live.json || true" LIVE_FINISH,
	              "--guard=bytes");
	struct json_object *report = json_in("live.json");

	assert_string_equal(json_text(report, "/findings/0/kind"), "overflow");
	assert_string_equal(json_text(report, "/findings/0/moment"), "check");
	assert_int_equal(json_number(report, "/summary/errors"), 1);
}

static void error_in_a_snapshot_aborts_if_asked(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	run_expecting(134,
	              "ulimit -c 0; " LIVE_START
	              "say overflow; heaptrace snapshot $app; wait $recorder",
	              "--guard=bytes --on-error=abort");
}

static void recorder_stands_for_all_its_processes(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	struct outcome outcome = run_expecting(
		0,
		LIVE_START
		"say fork; heaptrace snapshot $recorder; heaptrace snapshot $app" LIVE_FINISH,
		"");

	assert_contains(outcome.out, "snapshot 1 of 2 processes is in ");
	assert_contains(outcome.out, "snapshot 2 of process ");
}

static void assert_undisturbed(const char *program)
{
	build_program(program, "-pthread -O2");
	for (size_t i = 0; i < COUNT_OF(modes); i++) {
		struct outcome outcome = run_expecting(
			0,
			LIVE_START
			"for i in {1..12}; do heaptrace snapshot $app >&2; done" LIVE_FINISH
			"; rm in out; heaptrace report >&2; heaptrace dump --format=jsonl | "
			"grep -c '\"lost\"' || true",
			modes[i]);

		assert_string_equal(outcome.out, "done\n0\n");
	}
}

static void no_wait_is_cut_short(void **state)
{
	(void)state;
	assert_undisturbed("waits_in_every_way.c");
}

static void busy_threads_give_no_false_alarm(void **state)
{
	(void)state;
	assert_undisturbed("churns_while_waiting.c");
}

static void programs_own_signal_still_ends_a_wait(void **state)
{
	static const char *const calls[] = { "pause", "sleep", "read" };

	(void)state;
	build_program("is_signalled_in_snapshot.c", "");
	for (size_t i = 0; i < COUNT_OF(calls); i++)
		run_expecting(0,
		              LIVE_START
		              "say %s; until grep -q '^State:.S' /proc/$app/status; do :; done; "
		              "heaptrace snapshot $app; wait $recorder; rm in out",
		              "", calls[i]);
}

static void epoll_set_keeps_a_block_reachable(void **state)
{
	(void)state;
	build_program("holds_blocks_in_epoll.c", "");
	run_expecting(0,
	              LIVE_START "heaptrace snapshot $app; "
	                         "heaptrace report --json >live.json || true" LIVE_FINISH,
	              "");
	assert_int_equal(json_number(json_in("live.json"), "/summary/lost_bytes"), 7);
}

static void stopped_process_is_named_and_left_alone(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	struct outcome outcome = run_expecting(
		0,
		LIVE_START
		"kill -STOP $app; until grep -q '^State:.T' /proc/$app/status; do :; done; "
		"heaptrace snapshot $app || echo $?; kill -CONT $app" LIVE_FINISH,
		"");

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
		scratch_test(no_wait_is_cut_short),
		scratch_test(busy_threads_give_no_false_alarm),
		scratch_test(programs_own_signal_still_ends_a_wait),
		scratch_test(epoll_set_keeps_a_block_reachable),
		scratch_test(stopped_process_is_named_and_left_alone),
		scratch_test(other_processes_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
