/* The two ways to get at a trace's events: `heaptrace dump` and <heaptrace/trace.h>. */
#include "support/shell.h"

#define IMPORT_SAMPLE "heaptrace import \"$SOURCE_DIR\"/tests/fuzz/seeds/jsonl/every-event.jsonl"
#define PKG_CONFIG "PKG_CONFIG_PATH=\"$BUILD_DIR/lib/pkgconfig\" pkg-config"

static void assert_round_trip(void)
{
	run_expecting(
		0, "heaptrace dump --format=jsonl >first && heaptrace import first -o again.bin && "
		   "heaptrace dump --format=jsonl again.bin | diff first - && "
		   "diff <(heaptrace report --json) <(heaptrace report --json again.bin)");
}

static void every_sample_survives_a_round_trip(void **state)
{
	static const char *const samples[] = { "jsonl/every", "mtrace/all", "heaptrack/interpreted",
		                               "android/all", "rep/all" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(samples); i++) {
		run_expecting(0, "heaptrace import \"$SOURCE_DIR\"/tests/fuzz/seeds/%s*",
		              samples[i]);
		assert_round_trip();
	}
}

static void a_recording_survives_a_round_trip(void **state)
{
	(void)state;
	build_program("commits_every_error.cpp", "");
	run_expecting(0, "heaptrace record sh -c './app; exec ./app'");
	assert_round_trip();
	run_expecting(0, "for event in error lost scan-end end; do grep -q \"^{.event.:.$event\" "
	                 "first || exit; done");
}

static void each_format_has_the_columns(void **state)
{
	(void)state;
	run_expecting(0, IMPORT_SAMPLE);
	assert_contains(run_expecting(0, "heaptrace dump | tr -s ' '").out,
	                "\n 812 1 5 alloc 1 malloc 40 0x1000 app.c:3 grow()\n");
	const char *csv = run_expecting(0, "heaptrace dump --format=csv").out;

	assert_contains(csv, "event,process,pid,thread,time_us,request,call,size,address,function,"
	                     "file,line,detail\n"
	                     "alloc,1,812,1,5,1,malloc,40,0x1000,\"grow()\",\"app.c\",3,\n");
	assert_contains(csv, ",\"'=grow\",\"a,\"\"b\"\".c\",4,\n");
	assert_string_equal(
		run_expecting(
			0, "heaptrace dump --format=jsonl | jq -c 'select(.event == \"error\") | "
			   "[.pid, .kind, .request, .offset, .bytes, .line]'")
			.out,
		"[812,\"overflow\",1,40,\"4142\",3]\n[812,\"double-free\",4,0,null,9]\n"
		"[813,\"crash\",null,0,null,3]\n");
}

static void filters_select_events(void **state)
{
	static const char *const cases[][2] = {
		{ "--request=1", "alloc error free\n" },
		{ "--request=3", "alloc lost link\n" },
		{ "--address=0x204f", "alloc lost link\n" },
		{ "--address=0x2050", "\n" },
		{ "--thread=2", "free alloc\n" },
		{ "--process=813", "process foreign-free error end\n" },
		{ "--process=813 --address=0x3000", "foreign-free\n" },
	};

	(void)state;
	run_expecting(0, IMPORT_SAMPLE);
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(
			run("heaptrace dump --format=jsonl %s | jq -r .event | xargs", cases[i][0])
				.out,
			cases[i][1]);
	assert_one_line(run_expecting(2, "heaptrace dump --request=x").err, "--request");
	assert_one_line(run_expecting(2, "heaptrace dump --format=xml").err, "text, jsonl or csv");
}

static void lines_picked_by_jq_still_import_with_their_place(void **state)
{
	(void)state;
	run_expecting(0, IMPORT_SAMPLE " && heaptrace dump --format=jsonl | jq -c 'select(.call == "
	                               "\"calloc\")' | heaptrace import - -o part.bin");
	assert_int_equal(
		json_number(parse_json(run_expecting(1, "heaptrace report --json part.bin").out),
	                    "/findings/0/line"),
		9);
}

static void names_cannot_steer_a_terminal(void **state)
{
	(void)state;
	write_file("log",
	           "{\"event\":\"alloc\",\"size\":1,\"function\":\"a\\u001b[2J\\nb\xff\"}\n");
	run_expecting(0, "heaptrace import log");
	assert_contains(run("heaptrace dump").out, "a\\x1b[2J\\x0ab");
	assert_contains(run("heaptrace dump --format=csv").out, "a\\x1b[2J\\x0ab");
	assert_string_equal(
		json_text(parse_json(run("heaptrace dump --format=jsonl --request=1").out),
	                  "/function"),
		"a\033[2J\nb\uFFFD");
}

static void a_closed_pipe_is_quiet_and_a_cut_trace_is_not(void **state)
{
	(void)state;
	run_expecting(0, "(echo 50000 50000; seq -f 'a %%g 8' 0 49999) | heaptrace import -");
	assert_string_equal(run_expecting(0, "heaptrace dump | head -1").err, "");
	assert_one_line(run_expecting(2, "heaptrace dump >/dev/full").err, "cannot write");
	assert_one_line(run_expecting(3, "head -c -10 trace.bin >cut.bin; heaptrace dump cut.bin "
	                                 "--format=jsonl >cut.jsonl")
	                        .err,
	                "cut short");
	run_expecting(3, "heaptrace import cut.jsonl && heaptrace report --fail-on=none");
}

static void the_library_reads_a_trace(void **state)
{
	static const char *const links[] = {
		"$(" PKG_CONFIG " --cflags --libs heaptrace-trace) -Wl,-rpath,\"$BUILD_DIR/lib\"",
		"-static $(" PKG_CONFIG " --static --cflags --libs heaptrace-trace)",
	};

	(void)state;
	run_expecting(0, IMPORT_SAMPLE " && head -c -10 trace.bin >cut.bin && echo hello >text");
	for (size_t i = 0; i < COUNT_OF(links); i++) {
		build_program("list_events.c", links[i]);
		const char *events = run_expecting(0, "./app trace.bin").out;

		assert_contains(events,
		                "812 kind 0 request 1 size 40 - grow():3 load:6 (3)\n"
		                "812 kind 2 request 1 size 40 overflow grow():3 load:6 (3)\n"
		                "812 kind 1 request 1 size 40 - grow():3 load:6 (3)\n");
		assert_contains(events, "813 kind 2 request 0 size 0 crash (0)\nwhole\n");
		assert_contains(run_expecting(0, "./app cut.bin").out, "cut short");
		assert_one_line(run_expecting(0, "./app text").out,
		                "refused: text is not a heaptrace trace");
	}
}

static void the_library_survives_a_lack_of_memory(void **state)
{
	(void)state;
	build_program("list_events.c",
	              "-static $(" PKG_CONFIG " --static --cflags --libs heaptrace-trace)");
	run_expecting(0, "(echo 999999 999999; seq -f 'a %%g 8' 999999) | heaptrace import -");
	assert_contains(
		run_expecting(0, "set -o pipefail; (ulimit -v 16000; ./app trace.bin) | tail -1")
			.out,
		"Memory ran out");
}

static void the_library_exports_only_its_own_names(void **state)
{
	(void)state;
	assert_string_equal(
		run_expecting(0,
	                      "cd \"$BUILD_DIR/lib\"; (nm -g --defined-only libheaptrace-trace.a; "
	                      "nm -D --defined-only libheaptrace-trace.so) | "
	                      "awk 'NF == 3 { print substr($3, 1, 17) }' | uniq")
			.out,
		"heaptrace_reader_\n");
	run_expecting(0,
	              "for language in c c++; do gcc -x $language -Wall -Wextra -pedantic -Werror "
	              "-fsyntax-only \"$SOURCE_DIR/include/heaptrace/trace.h\" || exit; done");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_sample_survives_a_round_trip),
		scratch_test(a_recording_survives_a_round_trip),
		scratch_test(each_format_has_the_columns),
		scratch_test(filters_select_events),
		scratch_test(lines_picked_by_jq_still_import_with_their_place),
		scratch_test(names_cannot_steer_a_terminal),
		scratch_test(a_closed_pipe_is_quiet_and_a_cut_trace_is_not),
		scratch_test(the_library_reads_a_trace),
		scratch_test(the_library_survives_a_lack_of_memory),
		scratch_test(the_library_exports_only_its_own_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
