/* `heaptrace sweep`, on a program with planted faults in its error paths. */
#include "support/marks.h"

#include <string.h>

static struct json_object *sweep(int status, const char *arguments)
{
	return json_from(status, "heaptrace sweep --json %s", arguments);
}

static struct json_object *only_finding(const char *arguments, const char *kind)
{
	struct json_object *report = sweep(1, arguments);

	assert_int_equal(json_length(report, "/findings"), 1);
	assert_int_equal(json_length(report, "/incomplete"), 0);
	assert_string_equal(json_text(report, "/findings/0/kind"), kind);
	assert_names_line(report, "/findings/0/failed_allocation/stack", "fails");
	return json_at(report, "/findings/0");
}

static void planted_faults_are_found_and_can_be_repeated(void **state)
{
	static const struct {
		const char *arguments, *kind, *option;
	} faults[] = {
		{ "./app crashes", "crash", "--fail-at=2 " },
		{ "./app leaks", "leak", "--fail-at=3 " },
		{ "./app frees_twice", "double-free", "--fail-at=3 " },
		{ "./app aborts_silently", "crash", "--fail-at=2 " },
		{ "--mode=release ./app leaks", "leak", "--mode=release --fail-at=3 " },
		{ "./app crashes_in_thread", "crash", "--fail-stack=" },
		{ "sh -c './app leaks; true'", "leak", "--fail-stack=" },
	};

	(void)state;
	build_program("error_paths.c", "");
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		const char *command = json_text(only_finding(faults[i].arguments, faults[i].kind),
		                                "/failed_allocation/command");

		assert_contains(command, faults[i].option);
		assert_contains(run_expecting(1, "%s", command).err, faults[i].kind);
	}
}

static void a_hang_is_stopped_and_located(void **state)
{
	(void)state;
	build_program("error_paths.c", "");
	assert_names_line(only_finding("--timeout=2 ./app hangs", "hang"), "/detected_stack",
	                  "pause");
	only_finding("--timeout=2 ./app hangs_deafly", "hang");
}

static void giving_up_on_purpose_passes(void **state)
{
	(void)state;
	build_program("error_paths.c", "");
	struct outcome outcome = run_expecting(
		0, "mkdir scratch; TMPDIR=$PWD/scratch heaptrace sweep ./app handles_all");

	assert_one_line(outcome.err, "made 5 of 5 allocation stacks fail: 5 handled, 0 not");
	assert_null(strstr(outcome.out, "starting"));
	run_expecting(0, "rmdir scratch");
}

static void the_clean_runs_findings_are_not_blamed(void **state)
{
	(void)state;
	build_program("error_paths.c", "");
	assert_contains(run_expecting(0, "heaptrace sweep ./app always_leaks").err,
	                "left out 1 finding of the clean run");
}

static void what_was_not_tried_is_incomplete(void **state)
{
	(void)state;
	build_program("error_paths.c", "");
	assert_contains(json_text(sweep(3, "./app differs_the_first_time"), "/incomplete/0"),
	                "in differs_the_first_time");
	assert_contains(json_text(sweep(3, "--timeout=0.1 sleep 60"), "/incomplete/0"),
	                "raise --timeout");
	assert_contains(json_text(sweep(3, "sh -c 'read -r _ _ _ sweep _ </proc/$PPID/stat; "
	                                   "kill $sweep; exec sleep 60'"),
	                          "/incomplete/0"),
	                "interrupted");
	build_program("error_paths.c", "-static");
	sweep(3, "./app crashes");
}

static void wrong_usage_gets_one_line(void **state)
{
	(void)state;
	assert_one_line(run_expecting(2, "heaptrace sweep ./missing").err, "cannot run ./missing");
	assert_one_line(run_expecting(2, "heaptrace sweep -j0 true").err, "from 1");
	assert_one_line(run_expecting(2, "heaptrace sweep --fail-at=1 true").err, "single run");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(planted_faults_are_found_and_can_be_repeated),
		scratch_test(a_hang_is_stopped_and_located),
		scratch_test(giving_up_on_purpose_passes),
		scratch_test(the_clean_runs_findings_are_not_blamed),
		scratch_test(what_was_not_tried_is_incomplete),
		scratch_test(wrong_usage_gets_one_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
