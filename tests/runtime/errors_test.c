/* Each kind of finding, from the program through the report to the replay. */
#include "support/shell.h"

#include <string.h>

static void check_error(const char *situation, const char *options, const char *kind)
{
	struct outcome outcome =
		run_expecting(0, "heaptrace record %s ./app %s", options, situation);

	assert_string_equal(outcome.out, "went on\n");
	assert_one_line(outcome.err, kind);
	struct json_object *found = json_report(1);

	assert_int_equal(json_length(found, "/findings"), 1);
	assert_string_equal(json_text(found, "/findings/0/kind"), kind);
	assert_true(json_length(found, "/findings/0/detected_stack") > 0 ||
	            strcmp(kind, "write-after-free") == 0);
	if (strcmp(situation, "stack_free") == 0 || strcmp(situation, "static_free") == 0) {
		assert_int_equal(json_length(found, "/findings/0/stack"), 0);
	} else {
		assert_string_equal(json_text(found, "/findings/0/function"), "allocate");
		assert_int_equal(json_number(found, "/findings/0/size"), 24);
	}
	found = json_from(1, "heaptrace replay --json --mode=debug");
	assert_string_equal(json_text(found, "/findings/0/kind"), kind);
	assert_true(json_object_get_boolean(json_at(found, "/findings/0/noticed")));
}

static void each_error_reaches_report_and_replay(void **state)
{
	static const char *const errors[][2] = {
		{ "overflow", "overflow" },
		{ "underflow", "underflow" },
		{ "double_free", "double-free" },
		{ "interior_free", "invalid-free" },
		{ "stack_free", "invalid-free" },
		{ "static_free", "invalid-free" },
		{ "mismatched_free", "mismatched-free" },
		{ "write_after_free", "write-after-free" },
	};

	(void)state;
	build_program("heap_errors.c", "-Wl,--no-as-needed -lstdc++");
	for (size_t i = 0; i < COUNT_OF(errors); i++) {
		check_error(errors[i][0], "", errors[i][1]);
		check_error(errors[i][0], "--guard=bytes", errors[i][1]);
	}
	check_error("read_after_free", IN_THE_ACT, "read-after-free");
	run_expecting(134, "ulimit -c 0; heaptrace record --mode=release ./app double_free");
	assert_string_equal(json_text(json_report(1), "/findings/0/kind"), "double-free");
}

static void a_crash_through_fill_bytes_says_where_they_came_from(void **state)
{
	static const char *const crashes[][2] = {
		{ "./app new", "through a pointer that was never initialised (0xcccccccccccccc" },
		{ "--fill=0xA5 ./app new", "never initialised (0xa5a5a5a5a5a5a5" },
		{ "./app freed", "through a pointer that was read from freed memory" },
		{ "./app guard", "through a pointer that was read from outside a block" },
		{ "./app low", "at address 0x18" },
	};

	(void)state;
	build_program("follows_fill_bytes.c", "");
	for (size_t i = 0; i < COUNT_OF(crashes); i++) {
		run_expecting(139, "ulimit -c 0; heaptrace record --access=none --guard=bytes %s",
		              crashes[i][0]);
		assert_contains(json_text(json_report(1), "/findings/0/description"),
		                crashes[i][1]);
	}
}

static void a_leak_reaches_the_replay(void **state)
{
	(void)state;
	build_program("processes.c", "");
	struct json_object *found =
		json_from(1, "heaptrace record ./app leak && heaptrace replay --json");

	assert_string_equal(json_text(found, "/findings/0/kind"), "leak");
	assert_int_equal(json_number(found, "/replays/0/operations"), 1);
}

static void on_error_abort_stops_there(void **state)
{
	(void)state;
	build_program("heap_errors.c", "");
	struct outcome outcome =
		run_expecting(134, "ulimit -c 0; heaptrace record --on-error=abort ./app overflow");

	assert_string_equal(outcome.out, "");
	assert_one_line(outcome.err, "overflow");
	assert_int_equal(json_number(json_report(1), "/summary/errors"), 1);
	assert_contains(json_text(json_report(1), "/incomplete/0"), "without --on-error=abort");
	build_program("underflow_in_block_never_freed.c", "");
	run_expecting(134, "ulimit -c 0; heaptrace record --on-error=abort ./app");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_error_reaches_report_and_replay),
		scratch_test(a_crash_through_fill_bytes_says_where_they_came_from),
		scratch_test(a_leak_reaches_the_replay),
		scratch_test(on_error_abort_stops_there),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
