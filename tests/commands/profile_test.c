/* Where memory goes: the profile, and folded stacks. */
#include "support/shell.h"

#include <string.h>

static void record_patterns(void)
{
	build_program("uses_memory_in_patterns.c", "");
	run_expecting(0, "heaptrace record ./app");
}

static struct json_object *profile_of(int status, const char *arguments)
{
	return json_from(status, "heaptrace report --json --top=20 %s", arguments);
}

static void each_question_has_its_site(void **state)
{
	static const struct {
		const char *site, *function, *key;
		int64_t value;
	} cases[] = {
		{ "/profile/peak/0", "spike", "/peak_bytes", 1000000 },
		{ "/profile/peak/1", "remember", "/peak_bytes", 50000 },
		{ "/profile/allocations/0", "churn", "/allocations", 3000 },
		{ "/profile/allocated_bytes/1", "load_early", "/allocated_bytes", 500000 },
		{ "/profile/short_lived/0", "churn", "/short_lived", 3000 },
		{ "/profile/realloc_chains/0", "build_text", "/longest_realloc_chain", 40 },
		{ "/profile/growing/0", "remember", "/allocated_bytes", 100000 },
	};

	(void)state;
	record_patterns();
	struct json_object *report = profile_of(0, "");

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct json_object *site = json_at(report, cases[i].site);

		assert_string_equal(json_text(site, "/function"), cases[i].function);
		assert_int_equal(json_number(site, cases[i].key), cases[i].value);
	}
	assert_int_equal(json_length(report, "/profile/peak"), 2);
	assert_int_equal(json_length(report, "/profile/growing"), 1);
	assert_in_range(json_number(report, "/profile/growing/0/growth_bytes"), 90000, 100000);
	assert_int_equal(json_number(report, "/profile/sizes/2/max_size"), 32);
	assert_int_equal(json_number(report, "/profile/sizes/2/count"), 3000 + 16);
	assert_string_equal(json_text(report, "/profile/lifetimes/0/label"), "short-lived");
	assert_int_equal(json_number(report, "/profile/lifetimes/0/count"), 3000 + 41 + 2 + 100);
}

static void the_text_has_a_profile_only_when_asked(void **state)
{
	(void)state;
	record_patterns();
	assert_null(strstr(output_of("heaptrace report"), "Who "));
	const char *text = output_of("heaptrace report --top=1");

	assert_contains(text, "Who holds the peak\n");
	assert_contains(text, "976.6 KiB   95.2%");
	assert_contains(text, " in spike\n   ... and 1 more site\n");
	assert_contains(text, "up to 32 bytes");
	assert_contains(run_expecting(0, "heaptrace check --top=1 ./app").err, " in spike\n");
}

static void templates_are_seen_through_with_or_without_lines(void **state)
{
	static const char *const flags[] = { "-O0", "-O2", "-g0" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		build_program("fills_containers.cpp", flags[i]);
		run_expecting(0, "heaptrace record ./app");
		struct json_object *report = profile_of(0, "");

		assert_contains(json_text(report, "/profile/allocations/0/function"), "add_square");
		/* The vector doubles, and grows all the same. */
		assert_contains(json_text(report, "/profile/growing/1/function"), "add_number");
	}
}

static void the_peak_is_of_one_process_and_counts_are_of_all(void **state)
{
	(void)state;
	record_patterns();
	run_expecting(0, "heaptrace record -o many.bin sh -c './app 10; ./app 2000000; ./app'");
	struct json_object *report = profile_of(0, "trace.bin many.bin");

	assert_int_equal(json_number(report, "/summary/peak_bytes"), 2050000);
	assert_int_equal(json_number(report, "/profile/peak/0/peak_bytes"), 2000000);
	assert_int_equal(json_number(report, "/profile/peak/1/peak_bytes"), 50000);
	assert_int_equal(json_length(report, "/profile/peak"), 2);
	assert_string_equal(json_text(report, "/profile/peak_command"), "./app 2000000");
	assert_int_equal(json_number(report, "/profile/allocations/0/allocations"), 4 * 3000);
}

static void imported_logs_have_a_profile(void **state)
{
	(void)state;
	write_file("log", "= Start\n@ ./a:[0x10] + 0x1000 0x20\n@ ./a:[0x20] + 0x2000 0x40\n"
	                  "@ ./a:[0x30] - 0x1000\n= End\n");
	run_expecting(0, "heaptrace import log");
	struct json_object *report = profile_of(1, "");

	assert_int_equal(json_number(report, "/profile/peak/1/peak_bytes"), 32);
	assert_int_equal(json_number(report, "/profile/unfreed/0/unfreed_bytes"), 64);
	assert_string_equal(json_text(report, "/profile/lifetimes/0/label"), "freed later");
	assert_contains(run_expecting(1, "heaptrace report --format=folded --by=leaked").out,
	                " 64\n");
}

static void folded_stacks_add_up_to_the_summary(void **state)
{
	static const char *const cases[][3] = {
		{ "", "/summary/peak_bytes", ";main;spike;app_malloc;xmalloc 1000000\n" },
		{ "--by=total", "/summary/allocated_bytes", ";main;load_early;xmalloc 500000\n" },
		{ "--by=count", "/summary/allocations", ";main;churn;xmalloc 3000\n" },
	};

	(void)state;
	record_patterns();
	struct json_object *report = profile_of(0, "");

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_contains(
			output_of("heaptrace report --format=folded:f %s && cat f", cases[i][0]),
			cases[i][2]);
		assert_int_equal(
			json_number(
				json_from(0, "awk '{ n += $NF } END { print \"[\" n \"]\" }' f"),
				"/0"),
			json_number(report, cases[i][1]));
	}
	assert_string_equal(output_of("heaptrace report --format=folded --by=live"), "");
}

static void live_stacks_follow_a_window(void **state)
{
	(void)state;
	write_file("log",
	           "{\"event\":\"alloc\",\"time_us\":0,\"size\":10,\"address\":\"0x100\"}\n"
	           "{\"event\":\"alloc\",\"time_us\":9000,\"size\":7,\"address\":\"0x200\"}\n");
	run_expecting(0, "heaptrace import log");
	assert_string_equal(run_expecting(1, "heaptrace report --format=folded --by=live").out,
	                    "(no stack) 17\n");
	assert_string_equal(
		run_expecting(1, "heaptrace report --format=folded --by=live --since=5ms").out,
		"(no stack) 7\n");
}

static void folded_names_cannot_break_the_format(void **state)
{
	(void)state;
	write_file("a.c", "#include <stdlib.h>\nvoid *kept;\nvoid f(void) { kept = malloc(7); }\n"
	                  "int main(void) { f(); }\n");
	run_expecting(0, "cc a.c -o app && objcopy --redefine-sym 'f=a;b\nc 12' app && "
	                 "heaptrace record ./app");
	assert_contains(output_of("heaptrace report --format=folded"), ";main;a:b\\x0ac_12 7\n");
}

static void bad_requests_get_one_line(void **state)
{
	static const char *const cases[][2] = {
		{ "--top=0", "above 0" },
		{ "--top=many", "above 0" },
		{ "--by=count", "--format=folded" },
		{ "--format=folded --by=size", "peak, total, count" },
		{ "--top=3 report.json", "needs traces" },
		{ "--format=folded trace.bin report.json", "needs traces" },
	};

	(void)state;
	record_patterns();
	run_expecting(0, "heaptrace report --json --top=3 -o report.json");
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_one_line(run_expecting(2, "heaptrace report %s", cases[i][0]).err,
		                cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_question_has_its_site),
		scratch_test(the_text_has_a_profile_only_when_asked),
		scratch_test(templates_are_seen_through_with_or_without_lines),
		scratch_test(the_peak_is_of_one_process_and_counts_are_of_all),
		scratch_test(imported_logs_have_a_profile),
		scratch_test(folded_stacks_add_up_to_the_summary),
		scratch_test(live_stacks_follow_a_window),
		scratch_test(folded_names_cannot_break_the_format),
		scratch_test(bad_requests_get_one_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
