/* Real test frameworks: their death tests pass, and findings name their cases. */
#include "support/shell.h"

static const char *const modes[] = { "", "--access=none", "--mode=release" };

static const char *tests_named(void)
{
	return output_of(
		"jq -r '[.findings[] | select(.gated).tests[]] | sort | join(\"|\")' o.json");
}

static void assert_named_in_each_mode(const char *arguments, const char *tests)
{
	for (size_t i = 0; i < COUNT_OF(modes); i++) {
		run_expecting(1, "heaptrace check %s --format=json:o.json ./app %s", modes[i],
		              arguments);
		assert_string_equal(tests_named(), tests);
	}
}

/* The output of the command that the first finding gives. */
static const char *rerun(void)
{
	return run_expecting(1, "eval \"$(jq -r '.findings[0].rerun_command' o.json)\"").out;
}

static void googletest(void **state)
{
	(void)state;
	run_expecting(0,
	              "g++ -g $PROGRAMS/suites/googletest_suite.cpp -lgtest -lgtest_main -o app");
	assert_named_in_each_mode("--gtest_brief=1", "All/Numbers.Parse/317|Threads.Parse\n");
	assert_contains(rerun(), "] 1 test from 1 test suite ran");
	for (size_t i = 0; i < COUNT_OF(modes); i++)
		run_expecting(0,
		              "for style in fast threadsafe; do heaptrace check %s ./app "
		              "--gtest_filter='Death.*' --gtest_death_test_style=$style; done",
		              modes[i]);
	run_expecting(1, "heaptrace check --gate-deaths ./app --gtest_filter='Death.*'");
}

static void catch2(void **state)
{
	(void)state;
	run_expecting(0, "g++ -g $PROGRAMS/suites/header_only_suite.cpp -o app "
	                 "$(pkg-config --libs catch2-with-main || echo -lCatch2WithMain)");
	assert_named_in_each_mode("", "loses a block, <b>'quoted'\n");
	assert_contains(rerun(), "test cases: 1 ");
}

static void doctest(void **state)
{
	(void)state;
	run_expecting(0, "g++ -g -DDOCTEST $PROGRAMS/suites/header_only_suite.cpp -o app");
	assert_named_in_each_mode("", "loses a block, <b>'quoted'\n");
	assert_contains(rerun(), "2 skipped");
}

static void check(void **state)
{
	(void)state;
	run_expecting(0, "gcc -g $PROGRAMS/suites/check_suite.c $(pkg-config --libs check) -o app");
	assert_named_in_each_mode("", "memory:loses\n");
	rerun();
	run_expecting(0, "CK_RUN_CASE=death heaptrace check ./app");
	run_expecting(1,
	              "CK_FORK=no CK_RUN_CASE=memory heaptrace check --format=json:o.json ./app");
	assert_string_equal(tests_named(), "memory:loses\n");
}

static void cmocka(void **state)
{
	(void)state;
	run_expecting(0, "gcc -g $PROGRAMS/suites/cmocka_suite.c -lcmocka -o app");
	run_expecting(1, "heaptrace check --format=json:o.json ./app");
	assert_string_equal(tests_named(), "frees|frees_again\n");
}

static void glib(void **state)
{
	(void)state;
	run_expecting(0, "gcc -g $PROGRAMS/suites/glib_suite.c -lglib-2.0 -o app");
	run_expecting(0, "heaptrace check --fail-on=errors ./app");
	run_expecting(1, "heaptrace check --fail-on=errors --gate-deaths ./app");
}

static void only_an_intended_death_passes(void **state)
{
	(void)state;
	build_program("suites/own_suite.c", "");
	assert_contains(run_expecting(0, "heaptrace check --format=text ./app die").err,
	                "Not gated: in children that died on purpose");
	assert_one_line(run_expecting(0, "heaptrace check ./app die-kill").err, "on purpose");
	run_expecting(1, "heaptrace check ./app die-overflow");
	run_expecting(1, "heaptrace check --access=none ./app die-kill-overflow");
	run_expecting(1, "heaptrace check ./app die-outside");
	run_expecting(3, "heaptrace check ./app die-outside-kill");
	run_expecting(1, "heaptrace check ./app die-unwaited");
	run_expecting(1, "heaptrace check ./app die-failing");
}

static void an_export_keeps_tests_and_deaths(void **state)
{
	(void)state;
	build_program("suites/own_suite.c", "");
	run_expecting(0, "heaptrace record --label=one ./app die leak; round_trip.sh");
}

static void marks_and_labels_reach_every_format(void **state)
{
	(void)state;
	build_program("suites/own_suite.c", "");
	run_expecting(0, "heaptrace record --label=one -o a.bin ./app leak{10,9,8} clean; "
	                 "heaptrace record --label=two -o b.bin ./app leak{7,6} $'leak\\e<&'");
	run_expecting(
		1,
		"heaptrace report a.bin b.bin --format={json:o.json,junit:o.xml,html:o.html,text:o.txt}");
	assert_string_equal(
		output_of("jq -c '.findings[0] | [.tests, .more_tests, .labels]' o.json"),
		"[[\"leak\\u001b<&\",\"leak6\",\"leak7\",\"leak8\",\"leak9\"],true,[\"one\",\"two\"]]\n");
	run_expecting(
		0,
		"xmllint --noout o.xml; for file in o.{xml,html,txt}; do grep 'leak9; and more' $file; done");
	run_expecting(1, "grep $'\\e' o.{xml,html,txt}");
	assert_string_equal(run_expecting(1, "heaptrace report --json o.json").out,
	                    output_of("cat o.json"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(googletest),
		scratch_test(catch2),
		scratch_test(doctest),
		scratch_test(check),
		scratch_test(cmocka),
		scratch_test(glib),
		scratch_test(only_an_intended_death_passes),
		scratch_test(an_export_keeps_tests_and_deaths),
		scratch_test(marks_and_labels_reach_every_format),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
