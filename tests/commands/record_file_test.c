/* The file that `heaptrace record` writes: what it may replace, and what it survives. */
#include "support/live.h"

static void the_last_trace_is_kept(void **state)
{
	(void)state;
	run_expecting(0, "heaptrace record true && cp trace.bin first && heaptrace record ls && "
	                 "cmp first trace.bin.old && "
	                 "test $(stat -c %%a trace.bin) = 600");
	run_expecting(127, "cp trace.bin second; heaptrace record ./missing");
	run_expecting(0, "cmp second trace.bin; cmp first trace.bin.old");
}

static void other_files_are_never_overwritten(void **state)
{
	(void)state;
	write_file("notes", "mine\n");
	assert_one_line(run_expecting(125, "heaptrace record -o notes touch ran").err,
	                "is not a trace");
	run_expecting(0, "heaptrace record true; cp notes trace.bin.old");
	assert_one_line(run_expecting(125, "heaptrace record touch ran").err, "is not a trace");
	assert_string_equal(output_of("cat notes trace.bin.old; test ! -e ran"), "mine\nmine\n");
	assert_one_line(run_expecting(125, LIVE "start heaptrace record -o busy sh -c 'echo; cat';"
	                                        "trap finish EXIT; heaptrace record -o busy true")
	                        .err,
	                "another recorder");
}

static void the_trace_outlives_the_program(void **state)
{
	(void)state;
	build_program("leaked_ring_with_payloads.c", "-O2");
	const char *before =
		run_expecting(1, "heaptrace record ./app && heaptrace report --json").out;

	assert_contains(before, "\"function\": \"build_ring\"");
	assert_string_equal(run_expecting(1, "rm app; heaptrace report --json").out, before);
}

static void a_killed_program_loses_no_event(void **state)
{
	(void)state;
	build_program("heap_errors.c", "");
	run_expecting(137, LIVE
	              "start heaptrace record sh -c 'echo $$ >pid; exec ./app waits_then_calls';"
	              "kill -KILL $(cat pid); wait $recorder");
	assert_in_range(json_number(json_report(3), "/summary/frees"), 300000, 300001);
}

static void the_program_outlives_a_killed_recorder(void **state)
{
	(void)state;
	build_program("heap_errors.c", "");
	const char *said = output_of(LIVE "start heaptrace record ./app waits_then_calls;"
	                                  "await_output many_calls events heaptrace dump;"
	                                  "kill -KILL $recorder; hang_up");

	assert_string_equal(said, "went on\n");
	assert_in_range(json_number(json_report(3), "/summary/frees"), 1, 300001);
}

static void a_full_disk_does_not_stop_the_program(void **state)
{
	(void)state;
	build_program("heap_errors.c", "");
	struct outcome outcome =
		run_expecting(125, "ulimit -f 300; heaptrace record ./app many_calls");

	assert_string_equal(outcome.out, "went on\n");
	assert_one_line(outcome.err, "trace.bin");
	assert_in_range(json_number(json_report(3), "/summary/frees"), 1, 299999);
	assert_one_line(run_expecting(125, "(ulimit -f 0; heaptrace record true 2>&1) | cat").out,
	                "too large");
	assert_one_line(run_expecting(125, "heaptrace record -o /dev/full ./app many_calls").err,
	                "No space left");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_last_trace_is_kept),
		scratch_test(other_files_are_never_overwritten),
		scratch_test(the_trace_outlives_the_program),
		scratch_test(a_killed_program_loses_no_event),
		scratch_test(the_program_outlives_a_killed_recorder),
		scratch_test(a_full_disk_does_not_stop_the_program),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
