/* `heaptrace replay` against other allocators, sound and faulty. */
#include "support/shell.h"

#include "host/util/memory.h"

/* Request 2 has the size at which test_allocator.c goes wrong. */
static void import_every_call(void)
{
	run_expecting(0, "heaptrace import \"$SOURCE_DIR/tests/data/every_call.jsonl\"");
}

static struct json_object *replay(int status, const char *options)
{
	return json_from(status, "heaptrace replay --json %s", options);
}

static void build_allocator(const char *fault)
{
	char *flags = concat("-shared -fPIC ", fault, NULL);

	build_program("test_allocator.c", flags);
	free(flags);
}

static void the_named_allocator_serves_each_call_as_it_was_made(void **state)
{
	(void)state;
	import_every_call();
	build_allocator("");
	struct outcome outcome =
		run_expecting(0, "mv app 'my: lib.so'; "
	                         "heaptrace replay --json --fail-on=none '--allocator=my: lib.so'");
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
	import_every_call();
	struct json_object *root = replay(
		0, "--fail-on=none --verify --latency --repeat=3 --mode=debug --allocator=system "
		   "--allocator=libjemalloc.so.2 --allocator=libmimalloc.so "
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

static void valloc_keeps_the_page_size_of_its_own_machine(void **state)
{
	(void)state;
	run_expecting(0, "jq -nc 'range(20) | {event: \"alloc\", size: 10, call: \"valloc\", "
	                 "alignment: 65536}' >events.jsonl; heaptrace import events.jsonl");
	assert_true(json_object_get_boolean(json_at(
		replay(0, "--fail-on=none --verify --allocator=system"), "/replays/0/verified")));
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
	import_every_call();
	build_allocator("-DLACKS_ALIGNED");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct outcome outcome = run_expecting(
			2, "heaptrace replay --allocator=%s 2>&1 | sed /^served/d", cases[i][0]);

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
	import_every_call();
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

static void an_allocator_that_hangs_fails(void **state)
{
	static const char options[] = "--fail-on=none --timeout=1 --allocator=app";

	(void)state;
	import_every_call();
	build_allocator("-DHANGS_AT_EXIT");
	assert_contains(json_text(replay(1, options), "/replays/0/failure/message"),
	                "ending a thread or the process: no progress for 1 s");
	build_allocator("-DHANGS");
	struct json_object *root = replay(1, options);

	assert_contains(json_text(root, "/replays/0/failure/message"), "hang in malloc");
	assert_int_equal(json_number(root, "/replays/0/failure/request"), 2);
}

/* The log is too long for the worker to be given at once. */
static void blocks_pass_between_real_threads(void **state)
{
	(void)state;
	run_expecting(0, "allocation_log.sh traded | heaptrace import -");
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
	run_expecting(0, "allocation_log.sh short-threads | heaptrace import -");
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
	run_expecting(0, "allocation_log.sh producer-consumer | heaptrace import -");
	assert_in_range(json_number(replay(0, "--mode=release"), "/replays/0/peak_rss_bytes"), 0,
	                4000000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_named_allocator_serves_each_call_as_it_was_made),
		scratch_test(real_allocators_pass_verification),
		scratch_test(valloc_keeps_the_page_size_of_its_own_machine),
		scratch_test(an_allocator_that_does_not_serve_is_an_error),
		scratch_test(verification_names_each_fault),
		scratch_test(an_allocator_that_hangs_fails),
		scratch_test(blocks_pass_between_real_threads),
		scratch_test(threads_that_came_and_went_do_so_again),
		scratch_test(resident_memory_is_that_of_the_blocks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
