/* The recorder gives a true answer in awkward surroundings. */
#include "support/shell.h"

#include <stdbool.h>

static void a_small_stack_is_enough(void **state)
{
	(void)state;
	build_program("old_leaks.c", "");
	assert_contains(run_expecting(1, "ulimit -s 128; heaptrace check ./app").err,
	                "old_leaks.c:");
	run_expecting(1, "ulimit -s 128; heaptrace replay *.bin");
	assert_string_equal(output_of("ulimit -s 128; heaptrace check sh -c 'ulimit -s'"), "128\n");
}

static void a_cut_trace_is_kept_and_reported(void **state)
{
	(void)state;
	struct outcome outcome = run_expecting(
		2, "(ulimit -f 1; heaptrace check ls -lR /usr/include >/dev/null) 2>&1 | cat");

	assert_contains(outcome.out, "INCOMPLETE");
	run_expecting(3, "heaptrace report *.bin");
}

static void an_earlier_pass_does_not_outlive_a_run_without_verdict(void **state)
{
	(void)state;
	run_expecting(
		0,
		"heaptrace check --format={json:a.json,baseline:known.json} true; cp a.json b.json");
	run_expecting(127, "heaptrace check --format={json:a.json,baseline:known.json} ./missing");
	run_expecting(2, "heaptrace report --json -o b.json missing.bin");
	run_expecting(0, "test ! -s a.json; test ! -s b.json; test -s known.json");
}

static void release_mode_refuses_the_debug_heap_s_options(void **state)
{
	static const char *const options[] = { "--watch=1",       "--guard=page",    "--fill=0",
		                               "--quarantine=0",  "--check-every=1", "--access=all",
		                               "--on-error=abort" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(options); i++)
		assert_one_line(
			run_expecting(125, "heaptrace record %s --mode=release true", options[i])
				.err,
			options[i]);
	run_expecting(0, "heaptrace record --mode=release --access=none --on-error=continue true");
}

/* A shell tells death by SIGINT from exit status 130, but does not show it. */
static void ctrl_c_kills_the_recorder_if_it_killed_the_program(void **state)
{
	(void)state;
	write_file("status.py",
	           "import signal, subprocess, sys\n"
	           "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
	           "print(subprocess.run(sys.argv[1:], start_new_session=True).returncode)\n");
	assert_string_equal(
		output_of("for command in record check; do python3 status.py heaptrace $command "
	                  "sh -c 'kill -INT 0'; done"),
		"-2\n-2\n");
	assert_string_equal(
		output_of(
			"python3 status.py heaptrace record sh -c 'trap \"exit 5\" INT; kill -INT 0'"),
		"5\n");
	assert_string_equal(output_of("python3 status.py heaptrace record sh -c 'kill -INT $$'"),
	                    "130\n");
}

static void a_plugin_in_a_memory_file_has_names(void **state)
{
	static const char *const folders[] = { "/proc/self/fd", "/dev/fd" };

	(void)state;
	build_program("loads_plugin_from_memory.c", "-DPLUGIN -shared -fPIC -Wl,--build-id");
	run_expecting(0, "mv app plugin.so");
	build_program("loads_plugin_from_memory.c", "");
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		run_expecting(0, "heaptrace record ./app plugin.so %s", folders[i]);
		assert_string_equal(json_text(json_report(1), "/findings/0/function"),
		                    "lose_block");
	}
}

static void a_go_program_gets_advice_that_fits(void **state)
{
	(void)state;
	write_file("app.c",
	           "__attribute__((section(\".go.buildinfo\"))) char mark[] = \"Go\";\n"
	           "int main(void) { __asm__ volatile(\"syscall\" : : \"a\"(231), \"D\"(0)); }\n");
	run_expecting(3, "cc app.c -o app; heaptrace check --json -o out.json sh -c './app; true'");
	assert_one_line(output_of("jq -r '.incomplete[]' out.json"), "C.exit");
}

static void a_helper_that_may_start_programs_unseen_is_a_gap(void **state)
{
	(void)state;
	write_file("app.c", "int main(void) { return 0; }\n");
	run_expecting(0, "cc app.c -o app; mkfifo gate");
	assert_contains(run_expecting(3,
	                              "heaptrace record --wait=0 sh -c './app; read line <gate &';"
	                              "echo >gate; heaptrace report")
	                        .out,
	                "sh was left running");
	run_expecting(0, "heaptrace report --skip=sh");
	run_expecting(0, "cc -static app.c -o tool; heaptrace record sh -c './app; ./tool; true'");
	assert_contains(run_expecting(3, "heaptrace report --only=app").out, "statically linked");
	run_expecting(0, "heaptrace report --skip=tool");
}

static void code_under_the_working_folder_is_the_user_s(void **state)
{
	static const struct {
		const char *folder, *program;
		bool is_gated;
	} cases[] = {
		{ "/", "/usr/src/app/test", true },
		{ "/usr/app", "/usr/app/build/test", true },
		{ "/usr/share/app", "/usr/share/app/test", true },
		{ "/usr/app", "/usr/apparent/test", false },
		{ "/", "/usr/bin/cc", false },
		{ "/usr", "/usr/bin/cc", false },
		{ "/usr/bin", "/usr/bin/cc", false },
		{ "/usr/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu/ld.so", false },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		run_expecting(
			0,
			"jq -nc '{event: \"process\", pid: 1, executable: \"/opt/run\", directory: \"%s\"},"
			"{event: \"process\", pid: 2, executable: \"%s\"}, {event: \"alloc\", pid: 2, size: 1},"
			"{event: \"end\", pid: (1, 2)}' | heaptrace import -",
			cases[i].folder, cases[i].program);
		run_expecting(cases[i].is_gated, "heaptrace report");
	}
}

static void controls_beyond_ascii_reach_no_output(void **state)
{
	(void)state;
	write_file(
		"log.jsonl",
		"{\"event\":\"process\",\"command\":[\"a\\u009b2J\"]}\n"
		"{\"event\":\"alloc\",\"size\":1,\"function\":\"f\\u009b2J\",\"file\":\"\\u009b.c\",\"line\":1}\n"
		"{\"event\":\"end\",\"gaps\":[\"g\\u009b\"]}\n");
	run_expecting(
		1,
		"heaptrace import log.jsonl; for format in text jsonl csv; do heaptrace dump --format=$format "
		">dump.$format.out; done; heaptrace report --format={text:1,json:2,html:3,sarif:4,junit:5,"
		"github:6,folded:7,baseline:8,lsan:9,valgrind:10}.out");
	run_expecting(1, "LC_ALL=C grep -l $'\\xc2\\x9b' *.out");
	assert_string_equal(json_text(json_report(1), "/findings/0/function"), "f\xc2\x9b"
	                                                                       "2J");
	run_expecting(3, "heaptrace report --suppressions=9.out");
}

static void every_kind_of_zstd_file_imports(void **state)
{
	(void)state;
	write_file("log.jsonl", "{\"event\":\"alloc\",\"size\":1}\n");
	run_expecting(
		0,
		"for packer in pzstd 'zstd --long=30'; do cat log.jsonl | $packer -qc | heaptrace import -; done");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_small_stack_is_enough),
		scratch_test(a_cut_trace_is_kept_and_reported),
		scratch_test(an_earlier_pass_does_not_outlive_a_run_without_verdict),
		scratch_test(release_mode_refuses_the_debug_heap_s_options),
		scratch_test(ctrl_c_kills_the_recorder_if_it_killed_the_program),
		scratch_test(a_plugin_in_a_memory_file_has_names),
		scratch_test(a_go_program_gets_advice_that_fits),
		scratch_test(a_helper_that_may_start_programs_unseen_is_a_gap),
		scratch_test(code_under_the_working_folder_is_the_user_s),
		scratch_test(controls_beyond_ascii_reach_no_output),
		scratch_test(every_kind_of_zstd_file_imports),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
