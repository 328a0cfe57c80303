/* Who keeps the memory alive. The sums themselves are tested by unit/retention_test.c. */
#include "support/library.h"
#include "support/live.h"

/* A line for each path, such as "global list -> add -> copy: 400 in 10". */
#define PATHS_OF(key)                                                                              \
	"jq -r '.profile." key "[] | \"\\([.root] + .path | join(\" -> \")): \\(.bytes) in "       \
	"\\(.count)\"' report.json | sed -E 's/thread [0-9]+/thread N/'"
#define TWO_SNAPSHOTS                                                                              \
	"say 100; heaptrace snapshot $app; say client; say 900; heaptrace snapshot $app"

static const char *const modes[] = { "--mode=debug", "--mode=release" };

static const char *retained(const char *options)
{
	return output_of(
		"heaptrace report --json --top=100 -o report.json %s;" PATHS_OF("retained"),
		options);
}

static const char *grown(const char *options)
{
	return output_of(
		"heaptrace report --json --top=100 -o report.json %s;" PATHS_OF("retained_growth"),
		options);
}

static void a_snapshot_names_every_kind_of_root(void **state)
{
	static const char *const expected[] = {
		"global server.cache -> append: 124000 in 2000\n",
		"global server.cache -> append -> make_value: 100000 in 1000\n",
		"global server.database, shared with other members -> open_database: 50008 in 2\n",
		"global by_id, shared with global by_name -> make_value: 7000 in 10\n",
		"global by_name -> index_users: 80 in 1\n",
		"global slots -> make_value: 3000 in 100\n",
		"global _IO_2_1_stdout_ in libc.so.6 -> main: ",
		"thread-local scratch of the main thread -> make_value: 5000 in 1\n",
		"thread-local pending of thread N -> append: 2024 in 2\n",
		"frame work of thread N -> make_value: 4000 in 1\n",
		"memory mapped by fill_arena -> make_value: 6000 in 1\n",
	};

	(void)state;
	build_program("holds_memory.c", "");
	for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
		run_live(modes[mode], TWO_SNAPSHOTS);
		const char *paths = retained("");

		for (size_t i = 0; i < COUNT_OF(expected); i++)
			assert_contains(paths, expected[i]);
	}
}

static void growth_is_from_one_snapshot_to_another(void **state)
{
	(void)state;
	build_program("holds_memory.c", "");
	run_live("", TWO_SNAPSHOTS "; say 10");
	/* The database has come to be shared, which is no growth. */
	assert_string_equal(grown(""),
	                    "global server.cache -> append: 124000 in 2000\n"
	                    "global server.cache -> append -> make_value: 100000 in 1000\n"
	                    "global server.clients -> main: 8 in 1\n");
	struct json_object *report = json_from(0, "cat report.json");

	assert_int_equal(json_number(report, "/profile/retained_growth/0/gained_bytes"), 900 * 124);
	assert_int_equal(json_number(report, "/profile/retained_scan/since"), 1);
	assert_int_equal(json_number(report, "/profile/retained_scan/snapshot"), 2);
	assert_contains(retained("--until=1"), "global server.cache -> append: 12400 in 200\n");
	assert_null(json_at(json_from(0, "cat report.json"), "/profile/retained_growth"));
	assert_contains(grown("--since=2"), "global server.cache -> append: 125240 in 2020\n");
	const char *text = output_of("heaptrace report --since=1 --until=2");

	assert_contains(text, "Which holders grew from snapshot 1 to snapshot 2\n");
	assert_contains(text,
	                "111,600 bytes  124,000 bytes          1,800   global server.cache -> "
	                "append (");
	assert_contains(output_of("heaptrace report --top=1"),
	                "Who keeps the memory alive at snapshot 2\n");
}

static void members_come_from_any_compilers_dwarf(void **state)
{
	static const char *const compilers[] = { "g++ -O2", "g++ -gdwarf-4 -fdebug-types-section",
		                                 "clang++ -O2 -gsplit-dwarf -fstandalone-debug" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(compilers); i++) {
		run_expecting(0, "%s -g \"$PROGRAMS/holds_containers.cpp\" -o app", compilers[i]);
		run_expecting(0, "heaptrace record --mode=release ./app");
		const char *paths = retained("");

		assert_contains(paths, "global shop::store.orders.open -> shop::add_order");
		assert_contains(paths,
		                ": 500000 in 500\nglobal shop::store.names -> shop::add_name");
		assert_contains(paths, ": 136500 in 1000\n");
		assert_contains(paths, "global shop::store.orders.closed -> shop::add_order");
	}
}

static void without_dwarf_or_symbols_less_is_named(void **state)
{
	(void)state;
	build_program("holds_memory.c", "");
	run_expecting(
		0, "strip --strip-debug app; echo 1000 | heaptrace record --holders=always ./app");
	assert_contains(retained(""), "global server: 174008 in 2002\n");
	run_expecting(0, "strip app; echo 1000 | heaptrace record --holders=always ./app");
	assert_contains(retained(""), "unnamed globals of the program: 184168 in 2114\n");
}

static void odd_pointers_pieces_and_children_count(void **state)
{
	(void)state;
	build_program("holds_oddly.c", SHARED);
	run_expecting(0, "heaptrace record --holders=always ./app");
	const char *paths = retained("");

	assert_contains(paths, "global piece -> cut_piece -> make_value: 120000 in 2\n");
	assert_contains(paths, "global boxes -> fill_boxes -> make_value: 140000 in 2\n");
	assert_contains(paths, "global leaves -> make_value: 81920 in 8192\n");
}

static bool has_holders(const char *command)
{
	run_expecting(0, "%s >/dev/null", command);
	return json_at(json_from(0, "heaptrace report --json --top=1"), "/profile/retained");
}

static void the_end_is_scanned_where_that_is_wanted_or_cheap(void **state)
{
	(void)state;
	build_program("holds_memory.c", "");
	assert_false(has_holders("echo 1 | heaptrace record ./app"));
	assert_contains(
		output_of("heaptrace report --top=1"),
		"Who keeps the memory alive\n   not measured: record from the start, with --holders=always");
	assert_true(has_holders("echo 1 | heaptrace record --holders=always ./app"));
	assert_true(has_holders("echo 5000 | heaptrace record ./app"));
	assert_false(has_holders("echo 60000 | heaptrace record --mode=release ./app"));
	assert_false(has_holders("echo 5000 | heaptrace check --trace=trace.bin ./app"));
	assert_true(has_holders("echo 1 | heaptrace check --trace=trace.bin --top=1 ./app"));
	run_live("--holders=never", "say 5000; heaptrace snapshot $app");
	assert_false(has_holders("true"));
	assert_one_line(run_expecting(125, "heaptrace record --holders=often ./app").err,
	                "never, snapshots, auto or always");
}

static void a_snapshot_of_redis_names_the_keyspace(void **state)
{
	(void)state;
	for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
		run_expecting(0, "record_redis.sh %s", modes[mode]);
		struct json_object *report = parse_json(run("heaptrace report --json --top=3").out);

		assert_contains(json_text(report, "/profile/retained/0/root"), "global server");
		assert_contains(json_text(report, "/profile/retained_growth/0/root"),
		                "global server");
		assert_in_range(json_number(report, "/profile/retained/0/bytes"), 10000 * 200,
		                10000 * 500);
		assert_in_range(json_number(report, "/profile/retained_growth/0/gained_bytes"),
		                8000 * 200, 8000 * 500);
		const char *text = run("heaptrace report --top=5 --all").out;

		/* Newer versions of redis have a table of tables in between. */
		assert_contains(text, "-> initServer ->");
		assert_contains(text, "-> dictCreate ->");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_snapshot_names_every_kind_of_root),
		scratch_test(growth_is_from_one_snapshot_to_another),
		scratch_test(members_come_from_any_compilers_dwarf),
		scratch_test(without_dwarf_or_symbols_less_is_named),
		scratch_test(odd_pointers_pieces_and_children_count),
		scratch_test(the_end_is_scanned_where_that_is_wanted_or_cheap),
		scratch_test(a_snapshot_of_redis_names_the_keyspace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
