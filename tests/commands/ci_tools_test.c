/* CTest and Meson as they run a checker, and the limits of GitHub's annotations. */
#include "support/shell.h"

static void ctest_counts_the_defects(void **state)
{
	(void)state;
	build_program("suites/own_suite.c", "");
	write_file("CMakeLists.txt",
	           "cmake_minimum_required(VERSION 3.16)\n"
	           "project(suite NONE)\ninclude(CTest)\n"
	           "add_test(clean ${CMAKE_SOURCE_DIR}/app die)\n"
	           "add_test(faulty ${CMAKE_SOURCE_DIR}/app leak die-overflow)\n");
	run_expecting(
		0,
		"cmake -B 100%% -DMEMORYCHECK_COMMAND=$(command -v heaptrace) -DMEMORYCHECK_TYPE=Valgrind");
	const char *out = output_of("cd 100%%; ! ctest -T memcheck");

	assert_contains(out, "1 tests failed out of 2");
	assert_contains(out, "Defects: 2");
	assert_contains(out, "Memory Leak - 1");
	assert_contains(output_of("cat 100%%/Testing/Temporary/MemoryChecker.2.log"), "test: leak");
	run_expecting(
		0,
		"cmake -B 100%% -DMEMORYCHECK_COMMAND_OPTIONS=--fail-on=none; cd 100%%; ctest -T memcheck");
}

static void meson_runs_it_as_a_test_setup(void **state)
{
	(void)state;
	build_program("suites/own_suite.c", "");
	write_file("meson.build",
	           "project('suite')\n"
	           "add_test_setup('heap', exe_wrapper: ['heaptrace', 'check', '--'])\n"
	           "test('clean', find_program('./app'), args: 'die')\n"
	           "test('faulty', find_program('./app'), args: 'leak')\n");
	run_expecting(
		0,
		"meson setup build; meson test -C build; meson test -C build --setup=heap clean");
	assert_contains(run_expecting(1, "meson test -C build --setup=heap --print-errorlogs").out,
	                "test: leak");
}

static void annotations_fit_a_step_and_begin_with_what_was_not_measured(void **state)
{
	(void)state;
	run_expecting(
		0,
		"{ echo '#include <stdlib.h>'; echo 'int main(void) { void *volatile p;'; "
		"printf 'p = malloc(%%d);\\n' {1..14}; echo 'p = 0; }'; } | gcc -g -xc - -o many");
	build_program("suites/own_suite.c", "");
	run_expecting(
		1,
		"heaptrace check --label=$(printf '%%5000s' | sed 's/ /\u00e9/g') --format={github:o.txt,sarif:o.sarif} sh -c './many; ./app die-outside-kill'");
	assert_string_equal(output_of("grep -c '^::error' o.txt"), "10\n");
	assert_contains(output_of("head -1 o.txt"), "incomplete");
	assert_contains(output_of("cat o.txt"), "5 more findings");
	run_expecting(
		0,
		"iconv -f UTF-8 -t UTF-8 o.txt; test $(sed 's/^::[^:]*:://; s/%%../x/g' o.txt | LC_ALL=C awk 'length > 4096' | wc -l) = 0");
	run_expecting(0, "jq -e '.runs[0].invocations[0].executionSuccessful' o.sarif");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(ctest_counts_the_defects),
		scratch_test(meson_runs_it_as_a_test_setup),
		scratch_test(annotations_fit_a_step_and_begin_with_what_was_not_measured),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
