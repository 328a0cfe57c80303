#include "support/shell.h"

#include "host/util/memory.h"

#include <stdbool.h>

#define ALLOC(members) "{\"event\":\"alloc\"," members "}\n"
#define FREE(members) "{\"event\":\"free\"," members "}\n"
#define ERROR(kind, members) "{\"event\":\"error\",\"kind\":\"" kind "\"," members "}\n"
#define BLOCK ALLOC("\"size\":40")
#define FREE_BLOCK FREE("\"request\":1")

/* Request 2 has the size at which test_allocator.c goes wrong. */
static const char every_call[] = ALLOC("\"size\":100") ALLOC("\"size\":777") ALLOC(
	"\"size\":64,\"call\":\"calloc\"") "{\"event\":\"realloc\",\"old_request\":3,\"size\":128}"
					   "\n" ALLOC("\"size\":10,\"call\":\"memalign\","
                                                      "\"alignment\":256")
						   ALLOC("\"size\":10,\"call\":\"pvalloc\"") ALLOC(
							   "\"size\":10,\"call\":\"new\","
							   "\"alignment\":64") ALLOC("\"size\":10,"
                                                                                     "\"call\":"
                                                                                     "\"new[]\"")
							   ALLOC("\"size\":0,\"call\":\"new("
                                                                 "nothrow)\"") ALLOC("\"size\":10,"
                                                                                     "\"call\":"
                                                                                     "\"pool\"")
								   FREE("\"request\":4,\"call\":"
                                                                        "\"realloc\"") FREE("\"requ"
                                                                                            "est\":"
                                                                                            "7,"
                                                                                            "\"call"
                                                                                            "\":"
                                                                                            "\"dele"
                                                                                            "te\"")
									   FREE("\"request\":8,"
                                                                                "\"call\":\"delete["
                                                                                "]\"")
										   FREE("\"request"
                                                                                        "\":10,"
                                                                                        "\"call\":"
                                                                                        "\"pool\"");

static void import(const char *events)
{
	write_file("events", events);
	run_expecting(0, "heaptrace import events");
}

static struct json_object *replay(int status, const char *options)
{
	return parse_json(run_expecting(status, "heaptrace replay --json %s", options).out);
}

static void build_allocator(const char *fault)
{
	char *flags = concat("-shared -fPIC ", fault, NULL);

	build_program("test_allocator.c", flags);
	free(flags);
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
	static const char *const cases[][2] = {
		{ "bytes", "double-free invalid-free mismatched-free overflow underflow "
		           "write-after-free\n" },
		{ "page", "double-free invalid-free mismatched-free overflow read-after-free "
		          "underflow write-after-free\n" },
		{ "page-before", "double-free invalid-free mismatched-free overflow "
		                 "read-after-free underflow write-after-free\n" },
	};

	(void)state;
	build_program("commits_every_error.cpp", "");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		run_expecting(0, "heaptrace record --guard=%s ./app", cases[i][0]);
		run_expecting(1, "heaptrace replay --json >debug.json");
		assert_string_equal(run("jq -r '[.findings[] | select(.noticed) | .kind] | unique "
		                        "| join(\" \")' debug.json")
		                            .out,
		                    cases[i][1]);
		run_expecting(0,
		              "jq -e 'all(.findings[]; .noticed or .kind == \"leak\")' debug.json");
		run_expecting(0, "heaptrace replay --json --mode=release | jq -e '.findings | "
		                 "map({(.kind): .noticed}) | add | "
		                 ".\"double-free\" and .\"mismatched-free\" == false'");
	}
}

static void the_report_is_the_same_but_for_the_replay(void **state)
{
	(void)state;
	run_expecting(0,
	              "heaptrace import \"$SOURCE_DIR\"/tests/fuzz/seeds/jsonl/every-event.jsonl");
	run_expecting(0, "diff <(heaptrace report --json | jq .) <(heaptrace replay --json | jq "
	                 "'del(.replays, .findings[].noticed)')");
	assert_contains(run_expecting(1, "heaptrace replay --mode=debug --allocator=system").out,
	                "double-free      system: noticed, debug: noticed\n");
	run_expecting(3, "heaptrace replay --fail-on=none");
}

static void the_named_allocator_serves_each_call_as_it_was_made(void **state)
{
	(void)state;
	import(every_call);
	build_allocator("");
	struct outcome outcome = run_expecting(0, "mv app 'my: lib.so'; heaptrace replay --json "
	                                          "--fail-on=none '--allocator=my: lib.so'");
	struct json_object *root = parse_json(outcome.out);

	assert_contains(outcome.err, "served calloc=1 realloc=2 aligned=3 threads=1");
	assert_contains(json_text(root, "/replays/0/library"), "/my: lib.so");
	assert_int_equal(json_number(root, "/replays/0/operations"), 13);
}

static void real_allocators_pass_verification(void **state)
{
	static const char *const libraries[] = { "libc.so", "libjemalloc", "libmimalloc",
		                                 "libtcmalloc" };

	(void)state;
	import(every_call);
	struct json_object *root = replay(
		0, "--fail-on=none --verify --latency --repeat=3 --mode=debug --allocator=system "
		   "--allocator=libjemalloc.so.2 --allocator=libmimalloc.so.2 "
		   "--allocator=libtcmalloc_minimal.so.4");

	assert_int_equal(json_length(root, "/replays"), COUNT_OF(libraries) + 1);
	for (size_t i = 0; i < COUNT_OF(libraries); i++) {
		struct json_object *row = json_object_array_get_idx(json_at(root, "/replays"), i);
		double seconds = json_object_get_double(json_at(row, "/seconds"));

		assert_contains(json_text(row, "/library"), libraries[i]);
		assert_true(json_object_get_boolean(json_at(row, "/verified")));
		assert_true(json_object_get_double(json_at(row, "/fastest_seconds")) <= seconds);
		assert_true(json_object_get_double(json_at(row, "/slowest_seconds")) >= seconds);
		assert_true(json_number(row, "/latency_ns/p50") <=
		            json_number(row, "/latency_ns/max"));
	}
}

static void an_allocator_that_does_not_serve_is_an_error(void **state)
{
	static const char *const cases[][2] = {
		{ "libmissing.so", "No such file" },
		{ "libz.so.1", "does not define malloc" },
		{ "./events", "events" },
		{ "./app", "does not define memalign" },
	};

	(void)state;
	import(every_call);
	build_allocator("-DLACKS_ALIGNED");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct outcome outcome = run_expecting(
			2,
			"set -o pipefail; heaptrace replay --allocator=%s 2>&1 | grep -v ^served",
			cases[i][0]);

		assert_one_line(outcome.out, cases[i][1]);
	}
}

static void verification_names_each_fault(void **state)
{
	static const struct {
		const char *fault, *message;
		int64_t request;
	} cases[] = {
		{ "-DMISALIGNS", "not aligned to 16", 2 },
		{ "-DIGNORES_ALIGNMENT", "not aligned to 256", 5 },
		{ "-DOVERLAPS", "overlaps the live block of request 1", 2 },
		{ "-DFORGETS_ZEROES", "byte 63 is not zero", 3 },
		{ "-DLOSES_CONTENTS", "lost the contents of request 3 at byte 32", 4 },
		{ "-DSCRIBBLES", "byte 5 of 100 changed", 1 },
		{ "-DCRASHES", "crash in malloc", 2 },
		{ "-DRUNS_OUT", "returned NULL", 2 },
	};

	(void)state;
	import(every_call);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		build_allocator(cases[i].fault);
		struct json_object *root =
			replay(1, "--fail-on=none --verify --allocator=app --allocator=system");

		assert_string_equal(json_text(root, "/verdict"), "fail");
		assert_contains(json_text(root, "/replays/0/failure/message"), cases[i].message);
		assert_int_equal(json_number(root, "/replays/0/failure/request"), cases[i].request);
		assert_null(json_at(root, "/replays/1/failure"));
	}
	assert_contains(run_expecting(1, "heaptrace replay --allocator=app").out,
	                "FAILED at request 2");
}

/* Each block is freed, or resized and freed, by other threads; over several windows. */
static void blocks_pass_between_real_threads(void **state)
{
	(void)state;
	run_expecting(
		0,
		"awk 'BEGIN { for (i = 1; i <= 90000; i++) { "
		"printf \"%%d: malloc 0x%%x0 %%d\\n\", i %% 5, i, i %% 200; "
		"if (i > 3) printf \"%%d: realloc 0x%%x0 0x%%x0 50\\n\", i * 7 %% 4, i - 3, i - 3; "
		"if (i > 9) printf \"%%d: free 0x%%x0\\n\", i %% 3, i - 9 } }' | heaptrace import "
		"-");
	build_allocator("");
	assert_contains(run_expecting(0, "heaptrace replay --fail-on=none --allocator=app").err,
	                "threads=5");
	assert_contains(
		run_expecting(0, "heaptrace replay --fail-on=none --allocator=app --serial").err,
		"threads=1");
	run_expecting(0,
	              "heaptrace replay --fail-on=none --verify --mode=debug --allocator=system");
}

static void threads_that_came_and_went_do_so_again(void **state)
{
	(void)state;
	run_expecting(
		0,
		"awk 'BEGIN { for (i = 1; i <= 2000; i++) "
		"printf \"%%d: malloc 0x10 8\\n%%d: free 0x10\\n\", i, i }' | heaptrace import -");
	build_allocator("");
	assert_contains(run_expecting(0, "heaptrace replay --allocator=app").err, "threads=2000");
}

static void resident_memory_is_that_of_the_blocks(void **state)
{
	(void)state;
	run_expecting(0, "(echo 300 300; seq -f 'a %%g 100000' 300) | heaptrace import -");
	assert_in_range(json_number(replay(1, "--mode=release"), "/replays/0/peak_rss_bytes"),
	                29000000, 33000000);

	/* A producer that ran far ahead of its consumer would need 200 MB. */
	run_expecting(0, "awk 'BEGIN { for (i = 1; i <= 2000; i++) print \"1: malloc 0x10 "
	                 "100000\\n2: free 0x10\" }' | heaptrace import -");
	assert_in_range(json_number(replay(0, "--mode=release"), "/replays/0/peak_rss_bytes"), 0,
	                4000000);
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
		scratch_test(the_named_allocator_serves_each_call_as_it_was_made),
		scratch_test(real_allocators_pass_verification),
		scratch_test(an_allocator_that_does_not_serve_is_an_error),
		scratch_test(verification_names_each_fault),
		scratch_test(blocks_pass_between_real_threads),
		scratch_test(threads_that_came_and_went_do_so_again),
		scratch_test(resident_memory_is_that_of_the_blocks),
		scratch_test(until_shows_the_heap),
		scratch_test(each_process_has_a_heap_of_its_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
