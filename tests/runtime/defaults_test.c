/* What a recording sets for the program, and what it must not end it for. */
#include "support/library.h"

#define SHOW " sh -c 'echo \"<$G_SLICE $PYTHONMALLOC>\"'"

static void pools_are_turned_off(void **state)
{
	static const struct expectation rows[] = {
		{ "env -u G_SLICE -u PYTHONMALLOC heaptrace record" SHOW,
		  0,
		  { "<always-malloc malloc>" } },
		{ "heaptrace record env -i" SHOW, 0, { "<always-malloc malloc>" } },
		{ "G_SLICE= PYTHONMALLOC=debug heaptrace record" SHOW, 0, { "< debug>" } },
		{ "heaptrace record --mode=release env -i" SHOW, 0, { "< >" } },
	};

	(void)state;
	expect_all(rows, COUNT_OF(rows));
}

static void leaks_turned_off_are_named(void **state)
{
	static const struct expectation row = { "heaptrace check ./app turns_leaks_off",
		                                0,
		                                { "passed; not checked: leaks where" } };

	(void)state;
	build_program("asks_about_heap.c", "");
	expect_all(&row, 1);
}

static void private_operators_do_not_abort(void **state)
{
	/* A pass is silent only if reads and writes were checked. */
	const char *said = decoder_is_built_in ? NULL : "passed";
	const struct expectation rows[] = {
		{ "heaptrace check --on-error=abort ./app ./plugin.so", 0, { said } },
		{ "LD_PRELOAD=\"$BUILD_DIR/lib/libheaptrace.so\" ./app ./plugin.so", 0, { NULL } },
		{ "LD_PRELOAD=\"$BUILD_DIR/lib/libheaptrace.so\" ./app ./plugin.so wrongly",
		  ABORTED,
		  { "mismatched-free" } },
	};

	(void)state;
	build_program("trades_with_static_plugin.cpp", "");
	run_expecting(0, "g++ -O2 -DPLUGIN -shared -fPIC -static-libstdc++ -Wl,--exclude-libs,ALL "
	                 "\"$PROGRAMS\"/trades_with_static_plugin.cpp -o plugin.so");
	expect_all(rows, COUNT_OF(rows));
}

static void archive_follows_system(void **state)
{
	static const struct expectation rows[] = {
		{ "./app shell_without_environment", 0, { NULL } },
		{ "heaptrace check ./app shell_without_environment", 1, { "40 bytes leaked" } },
	};

	build_program("starts_other_programs.c", *state);
	expect_all(rows, COUNT_OF(rows));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(pools_are_turned_off, scratch_enter, scratch_leave),
		cmocka_unit_test_setup_teardown(leaks_turned_off_are_named, scratch_enter,
		                                scratch_leave),
		cmocka_unit_test_setup_teardown(private_operators_do_not_abort, scratch_enter,
		                                scratch_leave),
		linked_test(archive_follows_system, ARCHIVE),
		linked_test(archive_follows_system, STATIC),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
