/* `heaptrace record` as a command: what passes through it, and which processes it follows. */
#include "support/live.h"

static void streams_and_status_pass_through(void **state)
{
	(void)state;
	write_file("script", "od -An -c; echo \"$1\" >&2; exit 42");
	struct outcome outcome =
		run_expecting(42, "printf 'a\\0b' | heaptrace record sh script '-o x'");

	assert_string_equal(outcome.out, "   a  \\0   b\n");
	assert_string_equal(outcome.err, "-o x\n");
	assert_string_equal(output_of("heaptrace record ls /proc/self/fd 7</dev/null <&-"),
	                    output_of("ls /proc/self/fd 7</dev/null <&-"));
	assert_string_equal(output_of("heaptrace record yes | head -1 || echo ${PIPESTATUS[0]}"),
	                    "y\n141\n");
}

static void a_signal_arrives_once(void **state)
{
	(void)state;
	build_program("handlers.c", "");
	assert_string_equal(output_of("count_signals.sh process"), "1\n");
	assert_string_equal(output_of("count_signals.sh group"), "1\n");
}

/* Two handlers at once could each read the monitor's answer to the other, and repeat a signal. */
static void one_thread_of_the_recorder_takes_signals(void **state)
{
	(void)state;
	build_program("handlers.c", "");
	assert_string_equal(output_of(LIVE "start heaptrace record ./app counts_signals;"
	                                   "task=/proc/$recorder/task;"
	                                   "until test $(ls $task | wc -l) -gt 1; do :; done;"
	                                   "for thread in $(ls $task | grep -vx $recorder); do"
	                                   "  mask=$(sed -n 's/^SigBlk:.//p' $task/$thread/status);"
	                                   "  echo $((0x$mask >> $(kill -l USR1) - 1 & 1));"
	                                   "done | sort -u; kill -WINCH $recorder; wait $recorder"),
	                    "1\n");
}

static void sigterm_to_the_recorder_ends_in_a_scan(void **state)
{
	(void)state;
	build_program("heap_errors.c", "");
	run_expecting(143, LIVE "start heaptrace record ./app waits_then_calls;"
	                        "kill $recorder; wait $recorder");
	assert_int_equal(json_number(json_report(0), "/summary/lost_blocks"), 0);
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
	assert_string_equal(output_of("ls"), "plain\n");
}

static void helpers_are_listed_but_not_gated(void **state)
{
	(void)state;
	build_program("processes.c", "");
	write_file("Makefile", "test:\n\tls | sort\n\t./app leak\n");
	run_expecting(0, "heaptrace record make");
	assert_int_equal(json_number(json_report(1), "/summary/lost_bytes"), 40);
	assert_contains(run_expecting(3, "heaptrace report --skip=app").out, "Not gated");
	run_expecting(1, "heaptrace report --only=app");
}

static void stragglers_are_named_and_left(void **state)
{
	(void)state;
	build_program("processes.c", "");
	struct outcome outcome =
		run_expecting(0, "mkfifo in; exec {feed}<>in; "
	                         "heaptrace record --wait=0.3 ./app straggler <in {feed}>&-");

	assert_contains(outcome.err, "leaving app[");
	assert_contains(json_text(json_report(3), "/incomplete/0"), "--wait");
}

static void wait_all_sees_a_daemon_out(void **state)
{
	(void)state;
	build_program("processes.c", "");
	run_expecting(0, LIVE "both() { exec \"$@\" 2>&1; };"
	                      "start both heaptrace record --wait=all ./app straggler; finish");
	assert_int_equal(json_number(json_report(1), "/summary/lost_bytes"), 40);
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
	assert_int_equal(json_number(json_report(1), "/summary/lost_bytes"), 40);
}

static void counts_agree_with_heaptrack(void **state)
{
	static const char command[] =
		"jq -n '[range(20000) | {a: tostring}] | group_by(.a[:2]) | length'";
	const char *theirs = output_of(
		"heaptrack -o theirs %s 2>&1 | awk '$1 == \"allocations:\" { print $2 }'", command);
	int64_t expected = json_object_get_int64(parse_json(theirs));

	(void)state;
	run_expecting(0, "heaptrace record %s", command);
	assert_true(expected > 20000);
	assert_in_range(json_number(json_report(0), "/summary/allocations"),
	                expected - expected / 1000, expected + expected / 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(streams_and_status_pass_through),
		scratch_test(a_signal_arrives_once),
		scratch_test(one_thread_of_the_recorder_takes_signals),
		scratch_test(sigterm_to_the_recorder_ends_in_a_scan),
		scratch_test(bad_input_gets_one_line),
		scratch_test(helpers_are_listed_but_not_gated),
		scratch_test(stragglers_are_named_and_left),
		scratch_test(wait_all_sees_a_daemon_out),
		scratch_test(it_works_without_pidfd),
		scratch_test(it_works_from_a_path_with_spaces),
		scratch_test(counts_agree_with_heaptrack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
