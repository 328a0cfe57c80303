/* `heaptrace replay`: the errors that it commits again, and the heap that it shows. */
#include "support/shell.h"

#include <stdbool.h>

#define ALLOC(members) "{\"event\":\"alloc\"," members "}\n"
#define FREE(members) "{\"event\":\"free\"," members "}\n"
#define ERROR(kind, members) "{\"event\":\"error\",\"kind\":\"" kind "\"," members "}\n"
#define BLOCK ALLOC("\"size\":40")
#define FREE_BLOCK FREE("\"request\":1")

static void import(const char *events)
{
	write_file("events", events);
	run_expecting(0, "heaptrace import events");
}

static struct json_object *replay(int status, const char *options)
{
	return json_from(status, "heaptrace replay --json %s", options);
}

static bool is_noticed(struct json_object *root)
{
	struct json_object *noticed = json_at(root, "/findings/0/noticed");

	assert_true(json_object_is_type(noticed, json_type_boolean));
	return json_object_get_boolean(noticed);
}

static void each_error_is_committed_again(void **state)
{
	static const struct {
		const char *events;
		bool debug_notices, glibc_notices;
	} cases[] = {
		{ BLOCK ERROR("underflow", "\"request\":1,\"offset\":-8,\"length\":8") FREE_BLOCK,
		  true, true },
		{ ALLOC("\"size\":33") ERROR(
			  "overflow", "\"request\":1,\"offset\":33,\"bytes\":\"00\"") FREE_BLOCK,
		  true, false },
		{ ALLOC("\"size\":1") ERROR(
			  "overflow", "\"request\":1,\"offset\":14,\"moment\":\"exit\"") FREE_BLOCK,
		  true, false },
		{ BLOCK ERROR("overflow",
		              "\"request\":1,\"offset\":48,\"moment\":\"access\",\"is_read\":true")
		          FREE_BLOCK,
		  true, false },
		{ BLOCK ERROR("underflow",
		              "\"request\":1,\"offset\":-1,\"moment\":\"access\",\"is_read\":true")
		          FREE_BLOCK,
		  true, false },
		{ BLOCK FREE_BLOCK ERROR(
			  "write-after-free",
			  "\"request\":1,\"size\":40,\"offset\":20,\"moment\":\"exit\""),
		  true, false },
		{ BLOCK FREE_BLOCK ERROR("read-after-free",
		                         "\"request\":1,\"size\":40,\"moment\":\"access\""),
		  true, false },
		{ BLOCK FREE_BLOCK ERROR("double-free", "\"request\":1,\"size\":40"), true, true },
		{ BLOCK ERROR("invalid-free", "\"request\":1,\"offset\":3") FREE_BLOCK, true,
		  true },
		{ ERROR("invalid-free", "\"address\":\"0x7ffc0000\",\"region\":\"stack\""), true,
		  true },
		{ ALLOC("\"size\":8,\"call\":\"new[]\"") ERROR(
			  "mismatched-free", "\"request\":1,\"allocated_by\":\"new[]\"") FREE_BLOCK,
		  true, false },
		/*
		 * The trace's word is not enough: none of these does anything that a heap can see.
		 */
		{ BLOCK ERROR("overflow",
		              "\"request\":1,\"offset\":40,\"bytes\":\"fd\",\"is_read\":true")
		          FREE_BLOCK,
		  false, false },
		{ BLOCK ERROR("overflow", "\"request\":1,\"offset\":5") FREE_BLOCK, false, false },
		{ BLOCK ERROR("mismatched-free", "\"request\":1") FREE_BLOCK, false, false },
		{ BLOCK ERROR("overflow",
		              "\"request\":1,\"offset\":281474976710655,\"length\":281474976710655")
		          FREE_BLOCK,
		  false, false },
		{ ERROR("crash", "\"signal\":11"), false, false },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		import(cases[i].events);
		if (is_noticed(replay(1, "")) != cases[i].debug_notices)
			fail_msg("wrong in debug mode: %s", cases[i].events);
		struct json_object *root = replay(1, "--mode=release");

		assert_null(json_at(root, "/replays/0/failure"));
		if (is_noticed(root) != cases[i].glibc_notices)
			fail_msg("wrong in release mode: %s", cases[i].events);
	}
}

static void a_real_program_s_errors_are_caught_again(void **state)
{
	static const char *const guards[] = { "bytes", "page", "page-before" };

	(void)state;
	build_program("commits_every_error.cpp", "");
	for (size_t i = 0; i < COUNT_OF(guards); i++) {
		run_expecting(0, "heaptrace record --guard=%s ./app", guards[i]);
		run_expecting(1, "heaptrace replay --json >debug.json");
		assert_string_equal(
			output_of("jq -r '[.findings[] | select(.noticed) | .kind] | unique''| "
		                  "join(\" \")' debug.json"),
			"double-free invalid-free mismatched-free overflow read-after-free "
			"underflow write-after-free\n");
		run_expecting(0,
		              "jq -e 'all(.findings[]; .noticed or .kind == \"leak\")' debug.json");
		run_expecting(1, "heaptrace replay --json --mode=release >release.json");
		run_expecting(0,
		              "jq -e '.findings | map({(.kind): .noticed}) | add |"
		              ".\"double-free\" and .\"mismatched-free\" == false' release.json");
	}
}

static void the_report_is_the_same_but_for_the_replay(void **state)
{
	(void)state;
	run_expecting(0,
	              "heaptrace import \"$SOURCE_DIR\"/tests/fuzz/seeds/jsonl/every-event.jsonl");
	run_expecting(1, "heaptrace report --json | jq . >reported");
	run_expecting(
		1, "heaptrace replay --json | jq 'del(.replays, .findings[].noticed)' >replayed");
	run_expecting(0, "test -s reported; diff reported replayed");
	assert_contains(run_expecting(1, "heaptrace replay --mode=debug --allocator=system").out,
	                "double-free      system: noticed, debug: noticed\n");
	run_expecting(3, "heaptrace replay --fail-on=none");
}

static void until_shows_the_heap(void **state)
{
	(void)state;
	import(BLOCK ALLOC("\"size\":7,\"file\":\"a.c\",\"line\":3") FREE_BLOCK ALLOC("\"size\":9")
	               ALLOC("\"size\":281474976710655"));
	struct json_object *root = replay(1, "--until=3");

	assert_int_equal(json_number(root, "/replays/0/operations"), 4);
	assert_int_equal(json_length(root, "/heap"), 2);
	assert_int_equal(json_number(root, "/heap/1/request"), 2);
	assert_int_equal(json_number(root, "/heap/1/line"), 3);
	assert_contains(run_expecting(1, "heaptrace replay --until=3").out,
	                "request 3: 16 bytes in 2 blocks");
	assert_one_line(run_expecting(2, "heaptrace replay --until=9").err, "no request 9");
	assert_one_line(run_expecting(2, "heaptrace replay").err, "this machine has only");
}

static void each_process_has_a_heap_of_its_own(void **state)
{
	(void)state;
	import(ALLOC("\"pid\":7,\"size\":100") ALLOC("\"pid\":8,\"size\":30")
	               ALLOC("\"pid\":8,\"size\":30"));
	struct json_object *root = replay(1, "");

	assert_int_equal(json_number(root, "/replays/0/operations"), 3);
	assert_int_equal(json_number(root, "/replays/0/peak_live_bytes"), 100);
	assert_int_equal(json_number(replay(1, "--process=8"), "/replays/0/peak_live_bytes"), 60);
	assert_one_line(run_expecting(2, "heaptrace replay --process=9").err, "no process 9");
	assert_one_line(run_expecting(2, "heaptrace replay --mode=fast").err, "debug or release");
	assert_one_line(run_expecting(2, "heaptrace replay events").err, "not a heaptrace trace");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_error_is_committed_again),
		scratch_test(a_real_program_s_errors_are_caught_again),
		scratch_test(the_report_is_the_same_but_for_the_replay),
		scratch_test(until_shows_the_heap),
		scratch_test(each_process_has_a_heap_of_its_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
