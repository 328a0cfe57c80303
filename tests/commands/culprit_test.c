/* A known error of one function hides no error of another. */
#include "support/shell.h"

#include <string.h>

static const char *const kinds[] = { "read", "write", "copy", "free" };

static void each_function_is_one_finding(void **state)
{
	(void)state;
	skip_without_access_checks();
	build_program("two_culprits.c", "");
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		run_expecting(1, "heaptrace check --json -o all.json ./app %s first second",
		              kinds[i]);
		assert_string_equal(
			output_of("jq -c '[.findings[] | [.culprit, .count]] | sort' all.json"),
			"[[\"first\",1],[\"second\",1]]\n");
		assert_string_equal(
			output_of("jq '[.findings[].fingerprint] | unique | length' all.json"),
			"2\n");
		assert_string_equal(run_expecting(1, "heaptrace report --json all.json").out,
		                    output_of("cat all.json"));
	}
}

static void baselines_and_rules_excuse_only_their_function(void **state)
{
	static const char *const gates[] = { "--baseline=known.json", "--baseline=report.json",
		                             "--suppressions=known.supp" };

	(void)state;
	skip_without_access_checks();
	build_program("two_culprits.c", "");
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		run_expecting(1,
		              "heaptrace check --format={baseline:known.json,json:report.json,"
		              "valgrind:known.supp} ./app %s first",
		              kinds[i]);
		run_expecting(1, "grep -E 'avx|sse|evex' known.json known.supp");
		for (size_t j = 0; j < COUNT_OF(gates); j++) {
			run_expecting(0, "heaptrace check %s ./app %s first", gates[j], kinds[i]);
			run_expecting(1, "heaptrace check %s ./app %s second", gates[j], kinds[i]);
			run_expecting(1, "heaptrace check %s ./app %s first second", gates[j],
			              kinds[i]);
		}
	}
}

static void valgrind_s_names_for_string_functions_match(void **state)
{
	(void)state;
	skip_without_access_checks();
	build_program("two_culprits.c", "");
	write_file("known.supp",
	           "{\n copy\n Memcheck:Addr2\n fun:memcpy@@GLIBC_2.14\n fun:first\n}\n");
	run_expecting(0, "heaptrace check --suppressions=known.supp ./app copy first");
	run_expecting(1, "heaptrace check --suppressions=known.supp ./app read first");
}

/* Release 0.1 saw one overflow here, at the free, and wrote its entry without a culprit. */
static void an_older_entry_covers_the_functions_that_it_counted_as_one(void **state)
{
	(void)state;
	skip_without_access_checks();
	build_program("two_culprits.c", "");
	run_expecting(
		1,
		"heaptrace check --access=none --format=baseline:late.json ./app write first second");
	run_expecting(0, "jq 'del(.baseline[].culprit)' late.json >older.json");
	assert_null(strstr(
		run_expecting(0, "heaptrace check --baseline=older.json ./app write first second")
			.err,
		"fixed"));
	run_expecting(0, "heaptrace check --baseline=late.json ./app write first");
	run_expecting(1, "heaptrace check --baseline=late.json ./app write first second");
	run_expecting(1, "heaptrace check --format=baseline:known.json ./app write first");
	run_expecting(0, "heaptrace check --access=none --baseline=known.json ./app write first");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_function_is_one_finding),
		scratch_test(baselines_and_rules_excuse_only_their_function),
		scratch_test(valgrind_s_names_for_string_functions_match),
		scratch_test(an_older_entry_covers_the_functions_that_it_counted_as_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
