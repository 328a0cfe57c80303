/* What can stop the checks from outside. The program must go on, and the verdict must be honest. */
#include "support/live.h"
#include "support/twins.h"

#define GDB "gdb -nx -batch "
#define BREAKS_AND_STEPS "-ex next -ex next -ex 'print pair[0]' -ex backtrace -ex delete "

static void assert_incomplete(const char *reason, const char *remedy)
{
	const char *said = json_text(json_report(3), "/incomplete/0");

	assert_contains(said, reason);
	assert_contains(said, remedy);
}

static void check_refusal(const char *means)
{
	build_twins("gcc", "denies_executable_memory.c", "");
	run_expecting(0, "mv app deny");
	if (run("./deny %s true", means).status)
		skip();
	build_twins("gcc", "answers_lines.c", "");
	assert_contains(output_of("./deny %s heaptrace record ./app <<<2", means), "42\nwent on");
	assert_incomplete("no executable memory", "allow executable mappings");
	run_expecting(0, "heaptrace record ./deny %s ./app <<<2", means);
	assert_incomplete("no executable memory", "--access=none");
	run_expecting(0, "./deny %s heaptrace check --access=none ./app <<<2", means);
}

static void seccomp_refuses_executable_memory(void **state)
{
	(void)state;
	check_refusal("seccomp");
}

static void mdwe_refuses_executable_memory(void **state)
{
	(void)state;
	check_refusal("mdwe");
}

static void assert_stopped_and_stepped(const char *log)
{
	assert_contains(log, "answer (number=2)");
	assert_contains(log, "$1 = 2");
	assert_contains(log, " in main ");
	assert_incomplete("a debugger was attached", "without the debugger");
}

static void gdb_runs_the_recorder(void **state)
{
	(void)state;
	build_twins("gcc", "answers_lines.c", "");
	/* cat waits for the recorder, which gdb has let go of. */
	assert_stopped_and_stepped(
		output_of("echo 2 >in; " GDB
	                  "-ex 'set follow-fork-mode child' -ex 'set breakpoint pending on' "
	                  "-ex 'break answer' -ex 'run record ./app <in' " BREAKS_AND_STEPS
	                  "-ex continue heaptrace 2>&1 | cat"));
}

static void the_recorder_runs_gdb(void **state)
{
	(void)state;
	build_twins("gcc", "answers_lines.c", "");
	assert_stopped_and_stepped(output_of("echo 2 >in; heaptrace record " GDB
	                                     "-ex 'break answer' -ex 'run <in' " BREAKS_AND_STEPS
	                                     "-ex continue ./app 2>&1"));
}

/* The input lasts until the breakpoint is hit, however long the recorder takes to notice gdb. */
static void gdb_attaches_later(void **state)
{
	(void)state;
	build_twins("gcc", "answers_lines.c", "");
	assert_stopped_and_stepped(output_of(
		LIVE "start_app; say 2; yes 2 >&3 & feeder=$!; cat <&4 3>&- >/dev/null & " GDB
		     "-p $app -ex 'break answer' -ex continue " BREAKS_AND_STEPS "2>&1; "
		     "kill $feeder; exec 3>&-; wait $recorder"));
}

static void the_program_outlives_the_recorder(void **state)
{
	(void)state;
	build_twins("gcc", "answers_lines.c", "");
	assert_string_equal(output_of(LIVE
	                              "export EXCESS=1; start_app; say 1; kill -KILL $recorder; "
	                              "wait $recorder || true; echo 2 >&3; hang_up"),
	                    "42\nwent on\n");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		scratch_test(seccomp_refuses_executable_memory),
		scratch_test(mdwe_refuses_executable_memory),
		scratch_test(gdb_runs_the_recorder),
		scratch_test(the_recorder_runs_gdb),
		scratch_test(gdb_attaches_later),
		scratch_test(the_program_outlives_the_recorder),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
