/* Suppressions, in LeakSanitizer's and Valgrind's formats. */
#include "support/shell.h"

#define LEAK_ENTRY(lines) "{\nname\nMemcheck:Leak\n" lines "}\n"

static void record(const char *source)
{
	build_program(source, "-O0 -w");
	run_expecting(0, "heaptrace record ./app");
}

static struct json_object *report_with(const char *rules, const char *input)
{
	write_file("rules.supp", rules);
	struct outcome outcome = run("heaptrace report --json --suppressions=rules.supp %s", input);
	struct json_object *report = parse_json(outcome.out);

	assert_int_equal(outcome.status, json_number(report, "/summary/lost_bytes") != 0);
	return report;
}

static void rules_match_as_their_own_tools_do(void **state)
{
	/* Without the cache 224 bytes are lost, as the table holds 200 too. */
	static const struct {
		const char *rules;
		int lost;
	} cases[] = {
		{ "leak:make_cache", 224 },
		{ "leak:make_table", 316 },
		{ "leak:e_ca", 224 },
		{ "leak:^make*he$", 224 },
		{ "leak:^cache", 340 },
		{ "leak:make_cach$", 340 },
		{ "leak:make_c?che", 340 },
		{ "leak:MAKE_CACHE", 340 },
		{ "leak:fill", 40 },
		{ "leak:^malloc$", 40 },
		{ "leak:make_", 0 },
		{ "leak:two_lost_owners.c", 0 },
		{ "leak:/app$", 0 },
		{ "\uFEFF# saved on Windows\r\n\r\n  Leak:make_cache \r\n", 224 },
		{ LEAK_ENTRY("fun:calloc\nfun:make_cache\n"), 224 },
		{ LEAK_ENTRY("fun:*alloc\nfun:make_c?che\nfun:main\n"), 224 },
		{ LEAK_ENTRY("fun:make_cache\n"), 340 },
		{ LEAK_ENTRY("fun:malloc\nfun:make_cache\n"), 340 },
		{ LEAK_ENTRY("fun:calloc\nfun:make\n"), 340 },
		{ LEAK_ENTRY("fun:calloc\nfun:make_[c]ache\n"), 340 },
		{ LEAK_ENTRY("...\nfun:make_cache\n...\n"), 224 },
		{ LEAK_ENTRY("fun:calloc\n...\nobj:*/app\nfun:(below main)\n"), 0 },
		{ LEAK_ENTRY("fun:calloc\n...\nfun:elsewhere\nfun:(below main)\n"), 340 },
		{ LEAK_ENTRY("obj:*vgpreload*\nsrc:two_lost_owners.c:8\n"), 224 },
		{ LEAK_ENTRY("obj:/usr/lib64/valgrind/vgpreload_memcheck-arm64-linux.so\n"
		             "fun:make_cache\n"),
		  224 },
		{ LEAK_ENTRY("match-leak-kinds: indirect\n...\nfun:main\n"), 40 },
		{ LEAK_ENTRY("match-leak-kinds: reachable,possible\n...\nfun:main\n"), 340 },
		{ "{\nrace\nHelgrind:Race\n...\nfun:main\n}\n{\nc\nMemcheck:Param\n"
		  "write(buf)\nfun:*\n}",
		  340 },
	};

	(void)state;
	record("two_lost_owners.c");
	run_expecting(1, "heaptrace report --json -o report.json");
	/* As on a machine without libc's debug file. */
	run_expecting(0, "sed -i 's/\"__libc_start_call_main\"/null/g' report.json");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		int64_t from_trace = json_number(report_with(cases[i].rules, "trace.bin"),
		                                 "/summary/lost_bytes");
		int64_t from_json = json_number(report_with(cases[i].rules, "report.json"),
		                                "/summary/lost_bytes");

		if (from_trace != cases[i].lost || from_json != cases[i].lost)
			fail_msg("%s leaves %ld and %ld bytes", cases[i].rules, from_trace,
			         from_json);
	}
}

static void the_report_counts_each_rule(void **state)
{
	(void)state;
	record("two_lost_owners.c");
	struct json_object *report = report_with("leak:make_cache\n\nleak:gone\n", "");

	assert_int_equal(json_number(report, "/suppressions/0/count"), 2);
	assert_int_equal(json_number(report, "/suppressions/0/bytes"), 116);
	assert_contains(run_expecting(1, "heaptrace report --suppressions=rules.supp").out,
	                "Unused suppressions\n   rules.supp:3 leak:gone\n");
}

/* As on a machine without libc's debug file, where what starts a thread has no name. */
static void the_nameless_end_of_a_stack_stands_for_no_frame_of_the_program(void **state)
{
	(void)state;
	write_file("log.jsonl",
	           "{\"event\":\"alloc\",\"size\":8,\"stack\":[{\"function\":\"work\"},"
	           "{\"module\":\"/usr/lib/libc.so.6\"}]}\n");
	run_expecting(0, "heaptrace import log.jsonl");
	write_file("rules.supp", LEAK_ENTRY("fun:malloc\nfun:work\nfun:start_thread\nfun:clone\n"));
	run_expecting(0, "heaptrace report --suppressions=rules.supp");
	write_file("rules.supp", LEAK_ENTRY("fun:malloc\n...\nfun:load_settings\n"));
	run_expecting(1, "heaptrace report --suppressions=rules.supp");
}

static void a_bad_line_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "leak:a\nmake_cache\n", "rules.supp:2: " },
		{ "leak:\n", "rules.supp:1: " },
		{ "{\nname\nMemcheck:Leek\nfun:a\n}\n", "rules.supp:3: " },
		{ "{\nMemcheck:Leak\nfun:malloc\nfun:a\n}\n", "rules.supp:3: " },
		{ LEAK_ENTRY("match-leak-kinds: some\nfun:a\n"), "rules.supp:4: " },
		{ LEAK_ENTRY("func:a\n"), "rules.supp:4: " },
		{ LEAK_ENTRY("...\n"), "rules.supp:5: " },
		{ "{\nname\nMemcheck:Leak\nfun:a\n", "the file ends" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		write_file("rules.supp", cases[i][0]);
		assert_one_line(
			run_expecting(2, "heaptrace check --suppressions=rules.supp true").err,
			cases[i][1]);
	}
}

static void printed_rules_suppress_their_findings(void **state)
{
	(void)state;
	record("leaks_in_templates.cpp");
	run_expecting(1,
	              "heaptrace report --format=lsan:lsan.supp --format=valgrind:valgrind.supp");
	assert_contains(output_of("cat valgrind.supp"), "fun:_Znam\n");
	run_expecting(0, "heaptrace report --suppressions=lsan.supp");
	run_expecting(0, "heaptrace report --suppressions=valgrind.supp");
}

static void a_bad_free_can_be_suppressed(void **state)
{
	(void)state;
	write_file(
		"app.c",
		"#include <stdlib.h>\nint main(void) { void *p = malloc(1); free(p); free(p); }");
	run_expecting(0, "cc -g -w app.c -o app");
	run_expecting(1, "heaptrace check --format=valgrind:rules.supp ./app");
	run_expecting(0, "heaptrace check --suppressions=rules.supp ./app");
	write_file("rules.supp", "leak:main\n");
	run_expecting(1, "heaptrace check --suppressions=rules.supp ./app");
}

static void programs_can_excuse_their_own_leaks(void **state)
{
	(void)state;
	record("uses_lsan_interface.c");
	struct json_object *report = report_with("", "");

	assert_int_equal(json_number(report, "/summary/lost_bytes"), 40);
	assert_string_equal(json_text(report, "/suppressions/0/rule"), "leak:known_leak");
	assert_int_equal(json_number(report, "/suppressions/0/bytes"), 30);
	run_expecting(0, "heaptrace record \"$(ldd ./app | grep -o '/[^ ]*ld-linux[^ ]*')\" ./app");
	assert_int_equal(json_number(report_with("", ""), "/summary/lost_bytes"), 40);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(rules_match_as_their_own_tools_do),
		scratch_test(the_report_counts_each_rule),
		scratch_test(the_nameless_end_of_a_stack_stands_for_no_frame_of_the_program),
		scratch_test(a_bad_line_is_named),
		scratch_test(printed_rules_suppress_their_findings),
		scratch_test(a_bad_free_can_be_suppressed),
		scratch_test(programs_can_excuse_their_own_leaks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
