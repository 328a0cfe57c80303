/* libheaptrace, linked in each way: alone, and under record. */
#include "support/shell.h"

#include <stdio.h>
#include <stdlib.h>

#define INCLUDE "-I\"$BUILD_DIR/include\" "
#define ARCHIVE INCLUDE "\"$BUILD_DIR/lib/libheaptrace.a\""
#define SHARED INCLUDE "-L\"$BUILD_DIR/lib\" -Wl,-rpath,\"$BUILD_DIR/lib\" -lheaptrace"
#define STATIC "-static " ARCHIVE
#define STATIC_PIE "-static-pie " ARCHIVE
#define C_PROGRAM "uses_library.c"

enum {
	TRAPPED = 133,
	ABORTED = 134
};

struct expectation {
	const char *command;
	int status;
	const char *said[2]; /* on either stream; with neither, standard error is silent */
};

static void expect_all(const struct expectation *rows, size_t count)
{
	for (const struct expectation *row = rows; row < rows + count; row++) {
		struct outcome outcome =
			run_expecting(row->status, row->said[0] ? "%s 2>&1" : "%s", row->command);

		if (!row->said[0])
			assert_string_equal(outcome.err, "");
		for (size_t i = 0; i < COUNT_OF(row->said) && row->said[i]; i++)
			assert_contains(outcome.out, row->said[i]);
	}
}

static int line_of(const char *comment)
{
	return (int)strtol(
		run_expecting(0, "grep -n '/. %s ./' \"$SOURCE_DIR/tests/programs/" C_PROGRAM "\"",
	                      comment)
			.out,
		NULL, 10);
}

static struct json_object *report_on(const char *arguments, int status)
{
	run("heaptrace record %s", arguments);
	struct json_object *report =
		parse_json(run_expecting(status, "heaptrace report --json").out);

	assert_int_equal(json_length(report, "/incomplete"), 0);
	return report;
}

static void expect_api_to_work(void)
{
	static const char *const clean[] = { "asks_about_blocks",
		                             "misuses",
		                             "hooks",
		                             "reads_after_free",
		                             "tells_libcs_blocks_from_its_own",
		                             "examines_while_threads_run",
		                             "checkpoint_covers_other_threads",
		                             "drops_pools_whole" };
	static const struct expectation rows[] = {
		{ "./app overflows",
		  ABORTED,
		  { "overflow: bytes 40..42 written past the end of a 40-byte block",
		    C_PROGRAM ":" } },
		{ "./app frees_twice", ABORTED, { "double-free", "freed at ./app+0x" } },
		{ "./app overflows_a_kept_block", ABORTED, { "overflow: byte 5", "so far\n" } },
		{ "./app checks_now", 0, { "overflow: byte 5", "noticed at" } },
		{ "./app scans_now", 0, { NULL } },
		{ "./app leaks", 0, { NULL } },
		{ "./app loses_a_piece_of_a_block", 0, { NULL } },
		{ "./app loses_a_piece_of_an_array", 0, { NULL } },
		{ "./app frees_a_piece_twice", ABORTED, { "double-free" } },
		{ "./app ends_as_usual", 7, { "handler\ndestructor\n" } },
		{ "./app starts_others", 0, { NULL } },
		{ "./app overflows_then_allocates", 0, { NULL } },
		{ "HEAPTRACE_OPTIONS=check-every=30 ./app overflows_then_allocates",
		  ABORTED,
		  { "overflow" } },
		{ "HEAPTRACE_OPTIONS=leaks=yes ./app leaks",
		  0,
		  { "leak: 5 bytes from malloc", C_PROGRAM ":" } },
		{ "HEAPTRACE_OPTIONS=' fill=1, --On-Error=continue\r' ./app overflows",
		  0,
		  { "overflow" } },
		{ "HEAPTRACE_OPTIONS=guard=page ./app reads_after_free",
		  ABORTED,
		  { "read-after-free", "done at" } },
		{ "HEAPTRACE_OPTIONS=fill=x ./app leaks", 2, { "'fill=x': expected a byte" } },
		{ "heaptrace record ./app ends_as_usual", 7, { "handler\ndestructor\n" } },
	};

	expect_all(rows, COUNT_OF(rows));
	for (size_t i = 0; i < COUNT_OF(clean); i++) {
		assert_string_equal(run_expecting(0, "./app %s", clean[i]).err, "");
		run_expecting(0, "heaptrace check ./app %s", clean[i]);
	}
}

static void expect_full_verdicts(void)
{
	struct json_object *report = report_on("--mode=release ./app allocates_five", 0);

	assert_int_equal(json_length(report, "/processes"), 1);
	assert_string_equal(json_text(report, "/processes/0/mode"), "debug");
	assert_string_equal(run("heaptrace dump --format=jsonl | jq -r 'select(.size >= 100 and "
	                        ".size < 105) | .size' | xargs")
	                            .out,
	                    "100 100 101 101 102 102 103 103 104 104\n");

	report = report_on("./app overflows", 1);
	assert_int_equal(json_length(report, "/findings"), 1);
	assert_string_equal(json_text(report, "/findings/0/function"), "overflows");
	assert_string_equal(json_text(report, "/findings/0/stack/1/function"), "main");
	assert_int_equal(json_number(report, "/findings/0/detected_stack/0/line"),
	                 line_of("noticed"));

	assert_int_equal(json_number(report_on("./app starts_others", 1), "/summary/lost_bytes"),
	                 40 + 5);
	assert_int_equal(
		json_number(report_on("./app loses_a_piece_of_a_block", 1), "/summary/lost_bytes"),
		24 + 6);
	run_expecting(0,
	              "heaptrace replay --json | jq -e '.replays[0].operations > 0' && strip app");
	report = report_on("./app leaks", 1);
	assert_contains(json_text(report, "/findings/0/file"), C_PROGRAM);
	assert_int_equal(json_number(report, "/findings/0/line"), line_of("leaked"));
	assert_true(json_length(report, "/findings/0/stack") > 2);
}

static void c_api(void **state)
{
	build_program(C_PROGRAM, *state);
	expect_api_to_work();
	expect_full_verdicts();
}

#define PLAINLY " | sed -E 's/0x[0-9A-F]{16}/ADDRESS/; s/[{][0-9]+[}]/{N}/'"

static void crt_face(void **state)
{
	static const struct expectation rows[] = {
		{ "./app dumps_leaks" PLAINLY,
		  0,
		  { "start\nDetected memory leaks!\nDumping objects ->\n"
		    "{N} normal block at ADDRESS, 21 bytes long.\n"
		    " Data: <xxxxxxxxxxxxxxxx> 78 78 78 78 78 78 78 78 78 78 78 78 78 78 78 78 \n"
		    "b.cpp(7) : {N} client block at ADDRESS, subtype 1a, 4 bytes long.\n client 5 "
		    "of 4\n"
		    "a.c(20) : {N} normal block at ADDRESS, 4 bytes long.\n Data: <hi  > 68 69 0A "
		    "CD \n"
		    "Object dump complete.\n" } },
		{ "./app dumps_at_exit 2>&1 | grep -o '[0-9]* bytes long' | xargs echo =",
		  0,
		  { "= 3 bytes long\n" } },
		{ "./app keeps_statistics",
		  0,
		  { "1000 bytes in 1 Free Blocks.\n30 bytes in 1 Normal Blocks.\n0 bytes in 0 CRT "
		    "Blocks.\n"
		    "0 bytes in 0 Ignore Blocks.\n0 bytes in 0 Client Blocks.\n"
		    "Largest number used: 1000 bytes.\nTotal allocations: 1030 bytes.\n" } },
		{ "./app allocates_every_way", 0, { NULL } },
		{ "heaptrace check ./app allocates_every_way", 0, { NULL } },
		{ "./app misuses", 0, { "_CrtSetDbgFlag: unknown flag" } },
		{ "./app hooks",
		  0,
		  { ") : Assertion failed: kept != nullptr\n", "has the type 0x4, not 0x1" } },
		{ "./app checks_memory",
		  0,
		  { "HEAP CORRUPTION DETECTED: after Normal block (#",
		    "Memory allocated at c.c(3).\n" } },
		{ "heaptrace check ./app checks_memory", 1, { "HEAP CORRUPTION", "1 heap error" } },
		{ "./app checks_always", ABORTED, { "HEAP CORRUPTION" } },
		{ "./app reallocates_damage", ABORTED, { "HEAP CORRUPTION" } },
		{ "./app frees_twice_and_goes_on", 0, { "double-free" } },
		{ "./app asserts", ABORTED, { "Assertion failed: kept != nullptr\n" } },
		{ "./app breaks", TRAPPED, { "is malloc of 22 bytes; no debugger is attached" } },
	};

	build_program("uses_crtdbg.cpp", *state);
	expect_all(rows, COUNT_OF(rows));
}

/* Programs that know nothing of the library, and lean on the C++ library in odd ways. */
static void plain_programs(void **state)
{
	build_program("all_operators.cpp", *state);
	run_expecting(0, "./app");
	assert_int_equal(json_number(report_on("./app", 1), "/summary/lost_bytes"), 40);
	build_program("bad_alloc_is_caught.cpp", *state);
	run_expecting(0, "./app && heaptrace check ./app");
	build_program("program_replaces_basic_new.cpp", *state);
	run_expecting(0, "./app && heaptrace check ./app");
}

/* Nothing is preloaded, so the archive must do all that the preload would. */
static void static_programs_are_followed(void **state)
{
	static const char *const ways[] = { "by_clone", "by_popen", "by_vfork", "by_fexecve",
		                            "by_daemon" };
	char command[64];

	(void)state;
	build_program("processes.c", STATIC);
	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		snprintf(command, sizeof command, "./app %s", ways[i]);
		assert_int_equal(json_number(report_on(command, 1), "/summary/lost_bytes"), 40);
	}
	build_program("confined.c", STATIC);
	assert_int_equal(json_number(report_on("./app open_is_fatal", 1), "/summary/lost_bytes"),
	                 40);
	write_file("app.c",
	           "#include <string.h>\nint main(void)\n{\n\treturn !strdup(\"a\");\n}\n");
	run_expecting(0, "gcc -g -fno-builtin -Wl,-u,malloc app.c " STATIC " -o app");
	assert_string_equal(json_text(report_on("./app", 1), "/findings/0/function"), "main");
}

static void another_allocator_in_front_is_named(void **state)
{
	(void)state;
	build_program(C_PROGRAM, "-Wl,--no-as-needed -lc " SHARED);
	run_expecting(0, "./app allocates_five");
	assert_contains(run_expecting(99, "./app checks_now").err, "malloc is not libheaptrace's");
}

static void record_checks_every_nth_call(void **state)
{
	(void)state;
	write_file("app.c",
	           "#include <stdlib.h>\nint main(void)\n{\n\tchar *p = malloc(5);\n\tp[5] = 0;\n"
	           "\tfree(malloc(1));\n\tfree(p);\n}\n");
	run_expecting(0, "gcc -g -w -fno-builtin app.c -o app");
	assert_int_equal(json_number(report_on("--check-every=1 ./app", 1),
	                             "/findings/0/detected_stack/0/line"),
	                 6);
}

static void break_stops_gdb_at_the_call(void **state)
{
	(void)state;
	build_program(C_PROGRAM, INCLUDE "-DNDEBUG");
	struct outcome outcome = run_expecting(
		0, "heaptrace record --break=3 ./app allocates_five && heaptrace report");

	assert_contains(outcome.err, "request 3 is malloc of 102 bytes; no debugger is attached");
	outcome = run("gdb -nx -batch -ex 'set follow-fork-mode child' -ex run -ex backtrace -ex "
	              "continue "
	              "--args heaptrace record --break=3 ./app allocates_five 2>&1");
	assert_contains(outcome.out, "SIGTRAP");
	assert_contains(outcome.out, " in allocates_five ");
	assert_contains(outcome.out, "exited normally");

	build_program(C_PROGRAM, SHARED);
	outcome = run("HEAPTRACE_OPTIONS=break=3 gdb -nx -batch -ex run -ex backtrace --args ./app "
	              "allocates_five 2>&1");
	assert_contains(outcome.out, " in allocates_five ");
}

/* The pages as plain text. */
#define MANUAL "cat \"$BUILD_DIR\"/share/man/man3/* >manual; "

static void only_documented_names_are_exported(void **state)
{
	(void)state;
	assert_string_equal(
		run_expecting(0, MANUAL "cd \"$BUILD_DIR/lib\"; { nm -D --defined-only "
	                                "libheaptrace.so; nm -g --defined-only libheaptrace.a; } | "
	                                "awk 'NF == 3 && $3 !~ /^_Z(n[wa]m|d[la]Pv)/ "
	                                "{ print $3 }' | sort -u | while read -r name; do "
	                                "grep -qw -e \"$name\" -e \"${name#heaptrace}\" "
	                                "\"$OLDPWD/manual\" || echo \"$name\"; done")
			.out,
		"");
	assert_string_equal(
		run_expecting(0, MANUAL
	                      "cat \"$BUILD_DIR\"/include/heaptrace/heaptrace.h "
	                      "\"$BUILD_DIR\"/include/heaptrace/crtdbg.h | "
	                      "grep -oE "
	                      "'\\b(_[A-Za-z]|heaptrace_|HEAPTRACE_)\\w*[^_[:punct:][:space:]]\\b' "
	                      "| grep -vE '_H$|^HEAPTRACE_VERSION|^_RPT.*[1-5]$' | sort -u | "
	                      "while read -r name; do grep -qw -e \"$name\" manual || echo "
	                      "\"$name\"; done")
			.out,
		"");
}

/* Each page's example, and the output that the page shows for it. */
static void examples_build_against_an_installed_copy(void **state)
{
	static const char *const pages[] = { "heaptrace", "heaptrace-api", "heaptrace-pools",
		                             "heaptrace-crtdbg" };
	static const char *const compilers[] = { "gcc -std=c11", "clang", "g++ -xc++",
		                                 "gcc -static" };

	(void)state;
	run_expecting(0, "env -u MAKEFLAGS -u MAKELEVEL make -s -C \"$SOURCE_DIR\" install "
	                 "BUILD=\"$BUILD_DIR\" PREFIX=\"$PWD/prefix\" -o all");
	for (size_t page = 0; page < COUNT_OF(pages); page++) {
		run_expecting(
			0,
			"sed '1,/^.Sh EXAMPLES/d; s/\\\\e/\\\\/g' prefix/share/man/man3/%s.3 | "
			"awk '/^.Ed/ { file = \"\" } file { print >file } /^.Bd/ { file = ++n == 1 "
			"? \"example.c\" : \"shown\" }'",
			pages[page]);
		const char *shown = run("grep -v -e '^[$]' -e '+0x' shown | sed -E "
		                        "'s/[0-9]+[]})]|0x[0-9A-Fa-f]+|request [0-9]+//g; s/ *$//'")
		                            .out;

		assert_true(*shown);
		for (size_t i = 0; i < COUNT_OF(compilers); i++) {
			run_expecting(0,
			              "export PKG_CONFIG_PATH=prefix/lib/pkgconfig; build='%s -O1 "
			              "-Wall -Wextra -Werror example.c'; "
			              "$build -D_DEBUG $(pkg-config --cflags --libs heaptrace) -o "
			              "example && "
			              "$build -DNDEBUG $(pkg-config --cflags heaptrace) -o release "
			              "&& ./release",
			              compilers[i]);
			assert_string_equal(
				run("LD_LIBRARY_PATH=prefix/lib HEAPTRACE_OPTIONS=$(sed -n 's/^[$] "
			            "HEAPTRACE_OPTIONS=\\([^ ]*\\).*/\\1/p' shown) ./example 2>&1 "
			            "| "
			            "grep -v '+0x' | sed -E 's/[0-9]+[]})]|0x[0-9A-Fa-f]+|request "
			            "[0-9]+//g; s/ *$//'")
					.out,
				shown);
		}
	}
}

#define linked_test(test, way)                                                                     \
	{                                                                                          \
#test " " #way, test, scratch_enter, scratch_leave, way                            \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		linked_test(c_api, SHARED),
		linked_test(c_api, ARCHIVE),
		linked_test(c_api, STATIC),
		linked_test(c_api, STATIC_PIE),
		linked_test(crt_face, SHARED),
		linked_test(crt_face, STATIC),
		linked_test(plain_programs, SHARED),
		linked_test(plain_programs, ARCHIVE),
		linked_test(plain_programs, STATIC),
		scratch_test(static_programs_are_followed),
		scratch_test(another_allocator_in_front_is_named),
		scratch_test(record_checks_every_nth_call),
		scratch_test(break_stops_gdb_at_the_call),
		scratch_test(only_documented_names_are_exported),
		scratch_test(examples_build_against_an_installed_copy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
