/* The options that lead to a bug once it is known: --check-every, --watch and --break. */
#include "support/library.h"

static void record_checks_every_nth_call(void **state)
{
	(void)state;
	write_file("app.c",
	           "#include <stdlib.h>\nint main(void)\n{\n\tchar *p = malloc(5);\n\tp[5] = 0;\n"
	           "\tfree(malloc(1));\n\tfree(p);\n}\n");
	run_expecting(0, "gcc -g -w -fno-builtin app.c -o app");
	assert_int_equal(json_number(report_on("--access=none --check-every=1 ./app", 1),
	                             "/findings/0/detected_stack/0/line"),
	                 6);
}

static void a_read_into_the_watched_block_can_be_cancelled(void **state)
{
	(void)state;
	build_program("threads.c", "");
	run_expecting(0, "heaptrace check --watch=1 ./app cancelled_in_read");
}

static void break_stops_gdb_at_the_call(void **state)
{
	(void)state;
	build_program(C_PROGRAM, INCLUDE "-DNDEBUG");
	struct outcome outcome = run_expecting(
		0, "heaptrace record --break=3 ./app allocates_five && heaptrace report");

	assert_contains(outcome.err, "request 3 is malloc of 102 bytes; no debugger is attached");
	outcome = run_expecting(0, "gdb -nx -batch -ex 'set follow-fork-mode child' "
	                           "-ex run -ex backtrace -ex continue "
	                           "--args heaptrace record --break=3 ./app allocates_five 2>&1");
	assert_contains(outcome.out, "SIGTRAP");
	assert_contains(outcome.out, " in allocates_five ");
	assert_contains(outcome.out, "exited normally");

	build_program(C_PROGRAM, SHARED);
	outcome = run_expecting(0, "HEAPTRACE_OPTIONS=break=3 gdb -nx -batch -ex run -ex backtrace "
	                           "--args ./app allocates_five 2>&1");
	assert_contains(outcome.out, " in allocates_five ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(record_checks_every_nth_call),
		scratch_test(a_read_into_the_watched_block_can_be_cancelled),
		scratch_test(break_stops_gdb_at_the_call),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
