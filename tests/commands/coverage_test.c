/* Every format says what was checked, and names what was not. */
#include "support/shell.h"

static void every_format_names_what_was_left_out(void **state)
{
	static const char *const formats[] = { "text", "json", "html", "junit", "sarif", "github" };

	(void)state;
	write_file("log.jsonl",
	           "{\"event\":\"process\",\"pid\":1,\"mode\":\"debug\",\"accesses\":\"checked\","
	           "\"unchecked\":[\"generated code\"]}\n"
	           "{\"event\":\"end\",\"pid\":1,\"ending\":\"exec\"}\n"
	           "{\"event\":\"process\",\"pid\":2,\"mode\":\"debug\",\"accesses\":\"unchecked\","
	           "\"command\":[\"/opt/tool\"]}\n"
	           "{\"event\":\"end\",\"pid\":2,\"ending\":\"exec\"}\n");
	run_expecting(0, "heaptrace import log.jsonl; heaptrace dump --format=jsonl >again.jsonl;"
	                 "heaptrace import again.jsonl; heaptrace report --json -o saved.json");
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		const char *report =
			output_of("heaptrace report --format=%s saved.json", formats[i]);

		assert_contains(report, "generated code");
		assert_contains(report, "the reads and writes of tool");
	}
	assert_contains(output_of("heaptrace report"), "of the heap (in 1 of 2 processes)");
}

static void check_is_quiet_only_on_a_full_pass(void **state)
{
	(void)state;
	skip_without_access_checks();
	assert_string_equal(run_expecting(0, "heaptrace check true").err, "");
	assert_one_line(run_expecting(0, "heaptrace check --access=none true").err,
	                "--access=none");
	assert_one_line(run_expecting(0, "heaptrace check --mode=release --json -o out true").err,
	                "release mode");
	assert_one_line(run_expecting(0, "heaptrace check sh -c 'cat /dev/null; true'").err,
	                "writes of cat");
	assert_string_equal(
		run_expecting(0, "heaptrace check --only=cat sh -c 'cat /dev/null; true'").err, "");
}

static void older_inputs_say_what_they_lack(void **state)
{
	(void)state;
	assert_contains(run_expecting(1, "heaptrace report \"$SOURCE_DIR/traces/demo.bin\"").out,
	                "an older recording");
	assert_contains(run_expecting(1, "heaptrace report \"$SOURCE_DIR/traces/demo.json\"").out,
	                "an older recording");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_format_names_what_was_left_out),
		scratch_test(check_is_quiet_only_on_a_full_pass),
		scratch_test(older_inputs_say_what_they_lack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
