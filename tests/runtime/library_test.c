/* libheaptrace, linked in each way: alone, and under record. */
#include "support/library.h"

#include <stdio.h>
#include <stdlib.h>

static int line_of(const char *comment)
{
	return (int)strtol(output_of("grep -n '/. %s ./' \"$PROGRAMS/" C_PROGRAM "\"", comment),
	                   NULL, 10);
}

static void expect_api_to_work(void)
{
	static const char *const clean[] = { "asks_about_blocks",
		                             "misuses",
		                             "hooks",
		                             "tells_libcs_blocks_from_its_own",
		                             "examines_while_threads_run",
		                             "checkpoint_covers_other_threads",
		                             "drops_pools_whole" };
	static const struct expectation rows[] = {
		{ "./app overflows",
		  ABORTED,
		  { "overflow: bytes 40..42 written past the end of a 40-byte block",
		    C_PROGRAM ":" } },
		{ "./app frees_twice", ABORTED, { "double-free", "freed at ./app+0x" } },
		{ "./app overflows_a_kept_block", ABORTED, { "overflow: byte 5", "so far\n" } },
		{ "./app checks_now", 0, { "overflow: byte 5", "noticed at" } },
		{ "./app scans_now", 0, { NULL } },
		{ "./app leaks", 0, { NULL } },
		{ "./app loses_a_piece_of_a_block", 0, { NULL } },
		{ "./app loses_a_piece_of_an_array", 0, { NULL } },
		{ "./app frees_a_piece_twice", ABORTED, { "double-free" } },
		{ "./app ends_as_usual", 7, { "handler\ndestructor\n" } },
		{ "./app starts_others", 0, { NULL } },
		{ "./app overflows_then_allocates", 0, { NULL } },
		{ "HEAPTRACE_OPTIONS=check-every=30 ./app overflows_then_allocates",
		  ABORTED,
		  { "overflow" } },
		{ "HEAPTRACE_OPTIONS=leaks=yes ./app leaks",
		  0,
		  { "leak: 5 bytes from malloc", C_PROGRAM ":" } },
		{ "HEAPTRACE_OPTIONS=' fill=1, --On-Error=continue\r' ./app overflows",
		  0,
		  { "overflow" } },
		{ "./app reads_after_free", 0, { NULL } },
		{ "HEAPTRACE_OPTIONS=guard=page ./app reads_after_free",
		  ABORTED,
		  { "read-after-free", "done at" } },
		{ "HEAPTRACE_OPTIONS=fill=x ./app leaks", 2, { "'fill=x': expected a byte" } },
		{ "heaptrace record ./app ends_as_usual", 7, { "handler\ndestructor\n" } },
	};

	expect_all(rows, COUNT_OF(rows));
	assert_contains(
		run_expecting(1, "heaptrace check %s ./app reads_after_free 2>&1", IN_THE_ACT).out,
		"read-after-free");
	for (size_t i = 0; i < COUNT_OF(clean); i++) {
		assert_string_equal(run_expecting(0, "./app %s", clean[i]).err, "");
		run_expecting(0, "heaptrace check ./app %s", clean[i]);
	}
}

static void expect_full_verdicts(void)
{
	struct json_object *report = report_on("--mode=release ./app allocates_five", 0);

	assert_int_equal(json_length(report, "/processes"), 1);
	assert_string_equal(json_text(report, "/processes/0/mode"), "debug");
	assert_string_equal(
		output_of("heaptrace dump --format=jsonl | "
	                  "jq -r 'select(.size >= 100 and .size < 105) | .size' | xargs"),
		"100 100 101 101 102 102 103 103 104 104\n");

	report = report_on("--access=none ./app overflows", 1);
	assert_int_equal(json_length(report, "/findings"), 1);
	assert_string_equal(json_text(report, "/findings/0/function"), "overflows");
	assert_string_equal(json_text(report, "/findings/0/stack/1/function"), "main");
	assert_int_equal(json_number(report, "/findings/0/detected_stack/0/line"),
	                 line_of("noticed"));

	assert_int_equal(json_number(report_on("./app starts_others", 1), "/summary/lost_bytes"),
	                 40 + 5);
	run_expecting(0, "strip app");
	report = report_on("./app leaks", 1);
	assert_contains(json_text(report, "/findings/0/file"), C_PROGRAM);
	assert_int_equal(json_number(report, "/findings/0/line"), line_of("leaked"));
	assert_true(json_length(report, "/findings/0/stack") > 2);
}

static void c_api(void **state)
{
	build_program(C_PROGRAM, *state);
	expect_api_to_work();
	expect_full_verdicts();
}

/* The program checks what heaptrace_leaks() finds, which must not be misled by the log. */
static void heaptrace_leaks_agrees_with_the_report(void **state)
{
	build_program(C_PROGRAM, *state);
	assert_int_equal(
		json_number(report_on("./app loses_a_piece_of_a_block", 1), "/summary/lost_bytes"),
		24 + 6);
	assert_true(json_number(json_from(1, "heaptrace replay --json"), "/replays/0/operations") >
	            0);
}

/* Programs that know nothing of the library, and lean on the C++ library in odd ways. */
static void plain_programs(void **state)
{
	build_program("all_operators.cpp", *state);
	run_expecting(0, "./app");
	assert_int_equal(json_number(report_on("./app", 1), "/summary/lost_bytes"), 40);
	build_program("bad_alloc_is_caught.cpp", *state);
	run_expecting(0, "./app && heaptrace check ./app");
	build_program("program_replaces_basic_new.cpp", *state);
	run_expecting(0, "./app && heaptrace check ./app");
}

/* Nothing is preloaded, so the archive must do all that the preload would. */
static void static_programs_are_followed(void **state)
{
	static const char *const ways[] = { "by_clone", "by_popen", "by_vfork", "by_fexecve",
		                            "by_daemon" };
	char command[64];

	(void)state;
	build_program("processes.c", STATIC);
	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		snprintf(command, sizeof command, "./app %s", ways[i]);
		assert_int_equal(json_number(report_on(command, 1), "/summary/lost_bytes"), 40);
	}
	build_program("confined.c", STATIC);
	assert_int_equal(json_number(report_on("./app open_is_fatal", 1), "/summary/lost_bytes"),
	                 40);
	write_file("app.c",
	           "#include <string.h>\nint main(void)\n{\n\treturn !strdup(\"a\");\n}\n");
	run_expecting(0, "gcc -g -fno-builtin -Wl,-u,malloc app.c " STATIC " -o app");
	assert_string_equal(json_text(report_on("./app", 1), "/findings/0/function"), "main");
}

static void another_allocator_in_front_is_named(void **state)
{
	(void)state;
	build_program(C_PROGRAM, "-Wl,--no-as-needed -lc " SHARED);
	run_expecting(0, "./app allocates_five");
	assert_contains(run_expecting(99, "./app checks_now").err, "malloc is not libheaptrace's");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		linked_test(c_api, SHARED),
		linked_test(c_api, ARCHIVE),
		linked_test(c_api, STATIC),
		linked_test(c_api, STATIC_PIE),
		linked_test(heaptrace_leaks_agrees_with_the_report, SHARED),
		linked_test(heaptrace_leaks_agrees_with_the_report, ARCHIVE),
		linked_test(heaptrace_leaks_agrees_with_the_report, STATIC),
		linked_test(heaptrace_leaks_agrees_with_the_report, STATIC_PIE),
		linked_test(plain_programs, SHARED),
		linked_test(plain_programs, ARCHIVE),
		linked_test(plain_programs, STATIC),
		scratch_test(static_programs_are_followed),
		scratch_test(another_allocator_in_front_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
