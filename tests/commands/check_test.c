/* `heaptrace check`: record and report in one, for CI. */
#include "support/shell.h"

static const char *traces_here(void)
{
	return output_of("find . -name '*.bin*' | wc -l");
}

static void a_pass_is_quiet_and_leaves_nothing(void **state)
{
	(void)state;
	struct outcome outcome = run_expecting(0, "heaptrace check echo --json");

	assert_string_equal(outcome.out, "--json\n");
	if (decoder_is_built_in)
		assert_string_equal(outcome.err, "");
	else
		assert_one_line(outcome.err, "built without Zydis");
	run_expecting(7, "heaptrace check --fail-on=none sh -c 'exit 7'");
	assert_one_line(run_expecting(127, "heaptrace check ./missing").err, "missing");
	assert_string_equal(output_of("ls -A"), "");
}

static void a_failure_keeps_and_names_its_trace(void **state)
{
	(void)state;
	build_program("old_leaks.c", "");
	struct outcome outcome = run_expecting(1, "heaptrace check sh -c './app; exit 7'");

	assert_string_equal(outcome.out, "");
	assert_contains(outcome.err, "FAIL: 100 bytes leaked in 4 blocks");
	assert_contains(outcome.err, output_of("ls *.bin"));
	run_expecting(1, "heaptrace report *.bin");
}

static void an_unmeasured_run_does_not_pass(void **state)
{
	(void)state;
	build_program("old_leaks.c", "-static");
	assert_contains(run_expecting(3, "heaptrace check ./app").err, "INCOMPLETE");
	assert_string_equal(traces_here(), "1\n");
}

static void many_run_at_once_in_one_folder(void **state)
{
	(void)state;
	build_program("old_leaks.c", "");
	run_expecting(0, "for i in 1 2 3 4 5 6; do heaptrace check --json -o %%p.json ./app & "
	                 "heaptrace check true & done; wait");
	assert_string_equal(traces_here(), "6\n");
	assert_int_equal(
		json_number(json_from(1, "heaptrace report --json *.json"), "/findings/0/count"),
		6);
}

static void a_named_trace_is_kept(void **state)
{
	(void)state;
	run_expecting(0, "export RANK=3; heaptrace check -o 'a%%q{RANK}.bin' true && "
	                 "heaptrace check --trace=b.bin --json -o b.json true && "
	                 "heaptrace record -o 'c%%q{RANK}.bin' true && "
	                 "heaptrace report a3.bin b.bin b.json c3.bin");
}

static void a_bad_output_is_refused_before_the_run(void **state)
{
	(void)state;
	assert_one_line(run_expecting(2, "heaptrace check --json -o no/out touch ran").err,
	                "no/out");
	assert_string_equal(output_of("ls -A"), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_pass_is_quiet_and_leaves_nothing),
		scratch_test(a_failure_keeps_and_names_its_trace),
		scratch_test(an_unmeasured_run_does_not_pass),
		scratch_test(many_run_at_once_in_one_folder),
		scratch_test(a_named_trace_is_kept),
		scratch_test(a_bad_output_is_refused_before_the_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
