/* `heaptrace dump`: its formats and filters, and that an import reverses it. */
#include "support/shell.h"

#define IMPORT_SAMPLE "heaptrace import \"$SOURCE_DIR\"/tests/fuzz/seeds/jsonl/every-event.jsonl"

static void every_sample_survives_a_round_trip(void **state)
{
	static const char *const samples[] = { "jsonl/every", "mtrace/all", "heaptrack/interpreted",
		                               "android/all", "rep/all" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(samples); i++) {
		run_expecting(0, "heaptrace import \"$SOURCE_DIR\"/tests/fuzz/seeds/%s*",
		              samples[i]);
		run_expecting(0, "round_trip.sh");
	}
}

static void a_recording_survives_a_round_trip(void **state)
{
	static const char *const events[] = { "error", "lost", "scan-end", "end" };

	(void)state;
	build_program("commits_every_error.cpp", "");
	run_expecting(0, "heaptrace record sh -c './app; exec ./app'");
	run_expecting(0, "round_trip.sh");
	for (size_t i = 0; i < COUNT_OF(events); i++)
		run_expecting(0, "grep -q '^{.event.:.%s' first", events[i]);
}

static void each_format_has_the_columns(void **state)
{
	(void)state;
	run_expecting(0, IMPORT_SAMPLE);
	assert_contains(output_of("heaptrace dump | tr -s ' '"),
	                "\n 812 1 5 alloc 1 malloc 40 0x1000 app.c:3 grow()\n");
	const char *csv = output_of("heaptrace dump --format=csv");

	assert_contains(csv, "event,process,pid,thread,time_us,request,call,size,address,function,"
	                     "file,line,detail\n"
	                     "alloc,1,812,1,5,1,malloc,40,0x1000,\"grow()\",\"app.c\",3,\n");
	assert_contains(csv, ",\"'=grow\",\"a,\"\"b\"\".c\",4,\n");
	assert_string_equal(
		output_of("heaptrace dump --format=jsonl | jq -c 'select(.event == \"error\") | "
	                  "[.pid, .kind, .request, .offset, .bytes, .line]'"),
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
			output_of("heaptrace dump --format=jsonl %s | jq -r .event | xargs",
		                  cases[i][0]),
			cases[i][1]);
	assert_one_line(run_expecting(2, "heaptrace dump --request=x").err, "--request");
	assert_one_line(run_expecting(2, "heaptrace dump --format=xml").err, "text, jsonl or csv");
}

static void lines_picked_by_jq_still_import_with_their_place(void **state)
{
	(void)state;
	run_expecting(0, IMPORT_SAMPLE);
	run_expecting(0, "heaptrace dump --format=jsonl | jq -c 'select(.call == \"calloc\")' |"
	                 "heaptrace import - -o part.bin");
	assert_int_equal(
		json_number(json_from(1, "heaptrace report --json part.bin"), "/findings/0/line"),
		9);
}

static void names_cannot_steer_a_terminal(void **state)
{
	(void)state;
	write_file("log",
	           "{\"event\":\"alloc\",\"size\":1,\"function\":\"a\\u001b[2J\\nb\xff\"}\n");
	run_expecting(0, "heaptrace import log");
	assert_contains(output_of("heaptrace dump"), "a\\x1b[2J\\x0ab");
	assert_contains(output_of("heaptrace dump --format=csv"), "a\\x1b[2J\\x0ab");
	assert_string_equal(
		json_text(json_from(0, "heaptrace dump --format=jsonl --request=1"), "/function"),
		"a\033[2J\nb\uFFFD");
}

static void a_closed_pipe_is_quiet_and_a_cut_trace_is_not(void **state)
{
	(void)state;
	run_expecting(0, "(echo 50000 50000; seq -f 'a %%g 8' 0 49999) | heaptrace import -");
	assert_string_equal(run_expecting(0, "heaptrace dump | head -1 || test $? = 141").err, "");
	assert_one_line(run_expecting(2, "heaptrace dump >/dev/full").err, "cannot write");
	assert_one_line(run_expecting(3, "head -c -10 trace.bin >cut.bin; "
	                                 "heaptrace dump cut.bin --format=jsonl >cut.jsonl")
	                        .err,
	                "cut short");
	run_expecting(0, "heaptrace import cut.jsonl");
	run_expecting(3, "heaptrace report --fail-on=none");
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
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
