/* `heaptrace record` as a command: what passes through it, its file, and its own failures. */
#include "support/shell.h"

/* Starts a recording that reads the descriptor $feed, and waits for the program's first line. */
#define IN_BACKGROUND(command)                                                                     \
	"mkfifo in out; " command " <in >out & pid=$!; exec {feed}>in {said}<out; read -u $said; "

static struct json_object *report(int status)
{
	return parse_json(run_expecting(status, "heaptrace report --json").out);
}

static void streams_and_status_pass_through(void **state)
{
	(void)state;
	struct outcome outcome = run_expecting(42, "printf 'a\\0b' | heaptrace record sh -c 'od "
	                                           "-An -c; echo \"$1\" >&2; exit 42' sh '-o x'");

	assert_string_equal(outcome.out, "   a  \\0   b\n");
	assert_string_equal(outcome.err, "-o x\n");
	assert_string_equal(run("heaptrace record ls /proc/self/fd 7</dev/null <&-").out,
	                    run("ls /proc/self/fd 7</dev/null <&-").out);
	assert_string_equal(run("heaptrace record yes | head -1; echo ${PIPESTATUS[0]}").out,
	                    "y\n141\n");
}

/* SIGWINCH follows, which the recorder takes after SIGUSR1, so that no copy is still to come. */
static void assert_signal_arrives_once(const char *sender)
{
	build_program("handlers.c", "");
	assert_string_equal(run_expecting(0,
	                                  IN_BACKGROUND("setsid heaptrace record ./app "
	                                                "counts_signals") "%s; read -u $said; kill "
	                                                                  "-WINCH $pid; cat "
	                                                                  "<&$said; wait $pid; rm "
	                                                                  "in out",
	                                  sender)
	                            .out,
	                    "1\n");
}

static void a_signal_arrives_once(void **state)
{
	(void)state;
	assert_signal_arrives_once("kill -USR1 $pid");
	assert_signal_arrives_once("kill -USR1 -- -$pid");
}

static void sigterm_to_the_recorder_ends_in_a_scan(void **state)
{
	(void)state;
	build_program("heap_errors.c", "");
	run_expecting(
		143,
		IN_BACKGROUND("heaptrace record ./app waits_then_calls") "kill $pid; wait $pid");
	assert_int_equal(json_number(report(0), "/summary/lost_blocks"), 0);
}

static void check_error(const char *situation, const char *options, const char *kind)
{
	struct outcome outcome =
		run_expecting(0, "heaptrace record %s ./app %s", options, situation);

	assert_string_equal(outcome.out, "went on\n");
	assert_one_line(outcome.err, kind);
	struct json_object *found = report(1);

	assert_int_equal(json_length(found, "/findings"), 1);
	assert_string_equal(json_text(found, "/findings/0/kind"), kind);
	if (json_length(found, "/findings/0/stack")) {
		assert_string_equal(json_text(found, "/findings/0/function"), "allocate");
		assert_int_equal(json_number(found, "/findings/0/size"), 24);
	}
	found = parse_json(run_expecting(1, "heaptrace replay --json --mode=debug").out);
	assert_string_equal(json_text(found, "/findings/0/kind"), kind);
	assert_true(json_object_get_boolean(json_at(found, "/findings/0/noticed")));
}

static void each_error_reaches_report_and_replay(void **state)
{
	static const char *const errors[][2] = {
		{ "overflow", "overflow" },
		{ "underflow", "underflow" },
		{ "double_free", "double-free" },
		{ "interior_free", "invalid-free" },
		{ "stack_free", "invalid-free" },
		{ "static_free", "invalid-free" },
		{ "mismatched_free", "mismatched-free" },
		{ "write_after_free", "write-after-free" },
	};

	(void)state;
	build_program("heap_errors.c", "-Wl,--no-as-needed -lstdc++");
	for (size_t i = 0; i < COUNT_OF(errors); i++) {
		check_error(errors[i][0], "", errors[i][1]);
		check_error(errors[i][0], "--guard=bytes", errors[i][1]);
	}
	check_error("read_after_free", "", "read-after-free");
	run_expecting(134, "ulimit -c 0; heaptrace record --mode=release ./app double_free");
	assert_string_equal(json_text(report(1), "/findings/0/kind"), "double-free");
}

static void a_leak_reaches_the_replay(void **state)
{
	(void)state;
	build_program("processes.c", "");
	struct json_object *found = parse_json(
		run_expecting(1, "heaptrace record ./app leak && heaptrace replay --json").out);

	assert_string_equal(json_text(found, "/findings/0/kind"), "leak");
	assert_int_equal(json_number(found, "/replays/0/operations"), 1);
}

static void on_error_abort_stops_there(void **state)
{
	(void)state;
	build_program("heap_errors.c", "");
	struct outcome outcome =
		run_expecting(134, "ulimit -c 0; heaptrace record --on-error=abort ./app overflow");

	assert_string_equal(outcome.out, "");
	assert_one_line(outcome.err, "overflow");
	assert_int_equal(json_number(report(1), "/summary/errors"), 1);
	assert_contains(json_text(report(1), "/incomplete/0"), "without --on-error=abort");
	build_program("underflow_in_block_never_freed.c", "");
	run_expecting(134, "ulimit -c 0; heaptrace record --on-error=abort ./app");
}

static void the_last_trace_is_kept(void **state)
{
	(void)state;
	run_expecting(0, "heaptrace record true && cp trace.bin first && heaptrace record ls && "
	                 "cmp first trace.bin.old && "
	                 "test $(stat -c %%a trace.bin) = 600");
	run_expecting(0, "cp trace.bin second; heaptrace record ./missing; cmp second trace.bin && "
	                 "cmp first trace.bin.old");
}

static void other_files_are_never_overwritten(void **state)
{
	(void)state;
	write_file("notes", "mine\n");
	assert_one_line(run_expecting(125, "heaptrace record -o notes touch ran").err,
	                "is not a trace");
	assert_one_line(
		run_expecting(
			125,
			"heaptrace record true; cp notes trace.bin.old; heaptrace record touch ran")
			.err,
		"is not a trace");
	assert_string_equal(run_expecting(0, "cat notes trace.bin.old; test ! -e ran").out,
	                    "mine\nmine\n");
	assert_one_line(run_expecting(125, IN_BACKGROUND("heaptrace record -o busy sh -c 'echo; "
	                                                 "cat'") "heaptrace record -o busy true; "
	                                                         "status=$?; exec {feed}>&-; wait; "
	                                                         "exit $status")
	                        .err,
	                "another recorder");
}

static void bad_input_gets_one_line(void **state)
{
	(void)state;
	write_file("plain", "");
	assert_one_line(run_expecting(127, "heaptrace record ./missing").err,
	                "./missing: No such file");
	assert_one_line(run_expecting(126, "heaptrace record ./plain").err, "Permission denied");
	assert_one_line(run_expecting(125, "heaptrace record -o no/folder true").err,
	                "cannot write no/folder");
	assert_one_line(run_expecting(125, "heaptrace record -o . true").err, "Is a directory");
	assert_one_line(run_expecting(125, "heaptrace record --nonsense true").err, "--nonsense");
	assert_one_line(run_expecting(125, "heaptrace record --mode=fast true").err,
	                "debug or release");
	assert_one_line(run_expecting(125, "heaptrace record --wait=-1 true").err, "--wait");
	assert_one_line(run_expecting(125, "heaptrace record").err, "no program");
	assert_string_equal(run("ls").out, "plain\n");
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

static void helpers_are_listed_but_not_gated(void **state)
{
	(void)state;
	build_program("processes.c", "");
	write_file("Makefile", "test:\n\tls | sort\n\t./app leak\n");
	run_expecting(0, "heaptrace record make");
	assert_int_equal(json_number(report(1), "/summary/lost_bytes"), 40);
	assert_contains(run_expecting(3, "heaptrace report --skip=app").out, "Not gated");
	run_expecting(1, "heaptrace report --only=app");
}

static void stragglers_are_named_and_left(void **state)
{
	(void)state;
	build_program("processes.c", "");
	struct outcome outcome = run_expecting(0, "mkfifo in; exec {feed}<>in; heaptrace record "
	                                          "--wait=0.3 ./app straggler <in {feed}>&-");

	assert_contains(outcome.err, "leaving app[");
	assert_contains(json_text(report(3), "/incomplete/0"), "--wait");
}

static void wait_all_sees_a_daemon_out(void **state)
{
	(void)state;
	build_program("processes.c", "");
	run_expecting(0, IN_BACKGROUND("sh -c 'exec heaptrace record --wait=all ./app straggler "
	                               "2>&1'") "exec {feed}>&-; wait $pid");
	assert_int_equal(json_number(report(1), "/summary/lost_bytes"), 40);
}

static void a_killed_program_loses_no_event(void **state)
{
	(void)state;
	build_program("heap_errors.c", "");
	run_expecting(137, IN_BACKGROUND("heaptrace record sh -c 'echo $$ >pid; exec ./app "
	                                 "waits_then_calls'") "kill -KILL $(cat pid); wait $pid");
	assert_in_range(json_number(report(3), "/summary/frees"), 300000, 300001);
}

static void the_program_outlives_a_killed_recorder(void **state)
{
	(void)state;
	build_program("heap_errors.c", "");
	assert_string_equal(
		run_expecting(
			0,
			IN_BACKGROUND(
				"heaptrace record ./app waits_then_calls") "until heaptrace dump "
									   "2>&1 | grep -q "
									   "many_calls; do sleep "
									   "0.1; done; "
									   "kill -KILL $pid; exec "
									   "{feed}>&-; cat <&$said")
			.out,
		"went on\n");
	assert_in_range(json_number(report(3), "/summary/frees"), 1, 300001);
}

static void a_full_disk_does_not_stop_the_program(void **state)
{
	(void)state;
	build_program("heap_errors.c", "");
	struct outcome outcome =
		run_expecting(125, "ulimit -f 300; heaptrace record ./app many_calls");

	assert_string_equal(outcome.out, "went on\n");
	assert_one_line(outcome.err, "trace.bin");
	assert_in_range(json_number(report(3), "/summary/frees"), 1, 299999);
	assert_one_line(
		run_expecting(125,
	                      "set -o pipefail; (ulimit -f 0; heaptrace record true 2>&1) | cat")
			.out,
		"too large");
	assert_one_line(run_expecting(125, "heaptrace record -o /dev/full ./app many_calls").err,
	                "No space left");
}

static void it_works_without_pidfd(void **state)
{
	(void)state;
	build_program("confined.c", "");
	struct outcome outcome = run_expecting(
		137, "./app without_pidfd heaptrace record --wait=all sh -c 'ls; kill -9 $$'");

	assert_string_equal(outcome.err, "");
}

static void it_works_from_a_path_with_spaces(void **state)
{
	(void)state;
	build_program("processes.c", "");
	run_expecting(0, "mkdir 'my tools'; cp -r \"$BUILD_DIR\"/{bin,lib} 'my tools'; "
	                 "'my tools/bin/heaptrace' record sh -c './app by_system; rm $LD_PRELOAD'");
	assert_int_equal(json_number(report(1), "/summary/lost_bytes"), 40);
}

static void counts_agree_with_heaptrack(void **state)
{
	static const char command[] =
		"jq -n '[range(20000) | {a: tostring}] | group_by(.a[:2]) | length'";
	const char *theirs =
		run_expecting(
			0,
			"heaptrack -o theirs %s 2>&1 | awk '$1 == \"allocations:\" { print $2 }'",
			command)
			.out;
	int64_t expected = json_object_get_int64(parse_json(theirs));

	(void)state;
	run_expecting(0, "heaptrace record %s", command);
	assert_in_range(json_number(report(0), "/summary/allocations"), expected - expected / 1000,
	                expected + expected / 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(streams_and_status_pass_through),
		scratch_test(a_signal_arrives_once),
		scratch_test(sigterm_to_the_recorder_ends_in_a_scan),
		scratch_test(each_error_reaches_report_and_replay),
		scratch_test(a_leak_reaches_the_replay),
		scratch_test(on_error_abort_stops_there),
		scratch_test(the_last_trace_is_kept),
		scratch_test(other_files_are_never_overwritten),
		scratch_test(bad_input_gets_one_line),
		scratch_test(the_trace_outlives_the_program),
		scratch_test(helpers_are_listed_but_not_gated),
		scratch_test(stragglers_are_named_and_left),
		scratch_test(wait_all_sees_a_daemon_out),
		scratch_test(a_killed_program_loses_no_event),
		scratch_test(the_program_outlives_a_killed_recorder),
		scratch_test(a_full_disk_does_not_stop_the_program),
		scratch_test(it_works_without_pidfd),
		scratch_test(it_works_from_a_path_with_spaces),
		scratch_test(counts_agree_with_heaptrack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
