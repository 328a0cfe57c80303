/* `heaptrace import`: each format, however it was saved, cut or damaged. */
#include "support/shell.h"

#include <stdlib.h>

#define SEEDS "\"$SOURCE_DIR\"/tests/fuzz/seeds/"

struct counts {
	int64_t allocations, frees, peak_bytes, unfreed_bytes;
};

static const struct sample {
	const char *path;
	struct counts counts;
} samples[] = {
	{ "mtrace/all-records.mtrace", { 4, 2, 4048, 4048 } },
	{ "heaptrack/interpreted.heaptrack", { 3, 1, 1072, 1048 } },
	{ "heaptrack/raw.heaptrack", { 2, 1, 296, 8 } },
	{ "android/all-calls.txt", { 5, 3, 2176, 2148 } },
	{ "rep/all-operations.rep", { 5, 4, 1168, 8 } },
	{ "jsonl/every-event.jsonl", { 4, 2, 104, 96 } },
};

static struct json_object *report(void)
{
	/* That of a cut log is incomplete. */
	return json_from(0, "heaptrace report --json --fail-on=none || test $? = 3");
}

static struct json_object *assert_counts(struct counts counts)
{
	struct json_object *root = report();

	assert_int_equal(json_number(root, "/summary/allocations"), counts.allocations);
	assert_int_equal(json_number(root, "/summary/frees"), counts.frees);
	assert_int_equal(json_number(root, "/summary/peak_bytes"), counts.peak_bytes);
	assert_int_equal(json_number(root, "/summary/unfreed_bytes"), counts.unfreed_bytes);
	return root;
}

static void every_format_gives_its_counts_however_it_was_saved(void **state)
{
	static const char *const savers[] = {
		"cat",
		"gzip",
		"zstd",
		"zip -q",
		"(read -r line; echo \"$line\" | gzip; gzip)",
		"(printf '\\xef\\xbb\\xbf'; sed 's/$/\\r/')",
		"tr '\\n' '\\r'",
		"sed 's/^/  /; s/$/ \\t\\n/'",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(samples); i++) {
		for (size_t saver = 0; saver < COUNT_OF(savers); saver++) {
			run_expecting(0, "%s <" SEEDS "%s | heaptrace import -", savers[saver],
			              samples[i].path);
			assert_counts(samples[i].counts);
		}
	}
}

static void a_real_mtrace_log_names_the_line(void **state)
{
	(void)state;
	build_program("logs_with_mtrace.c", "");
	run_expecting(0, "mv app 'my (app)' && "
	                 "MALLOC_TRACE=log LD_PRELOAD=libc_malloc_debug.so.0 './my (app)' && "
	                 "heaptrace import log");
	run_expecting(1, "heaptrace report");
	struct json_object *root = assert_counts((struct counts){ 5, 3, 1324, 324 });

	assert_string_equal(json_text(root, "/processes/0/mode"), "imported");
	assert_string_equal(json_text(root, "/findings/1/kind"), "unfreed");
	assert_string_equal(json_text(root, "/findings/1/function"), "make_row");
	assert_int_equal(json_number(root, "/findings/1/line"), 10);

	/* A program that was rebuilt since would give wrong lines. */
	run_expecting(0, "touch -d '1 hour ago' log && heaptrace import log");
	assert_null(json_at(report(), "/findings/1/line"));
}

static void a_real_heaptrack_file_keeps_its_stacks(void **state)
{
	(void)state;
	build_program("logs_with_mtrace.c", "");
	run_expecting(0, "only=$(heaptrack --help | grep -om1 -e --record-only || true); "
	                 "heaptrack $only -o log ./app && heaptrace import log.*");
	assert_string_equal(
		output_of("heaptrace report --json --fail-on=none | jq -c '.findings[] | "
	                  "select(.bytes == 24) | "
	                  "[.line, .stack[0].function, .stack[1].function]'"),
		"[10,\"make_row\",\"main\"]\n");
	assert_int_equal(
		json_number(report(), "/summary/allocations"),
		strtol(output_of(
			       "heaptrack_print log.* | sed -n 's/^calls to allocation functions: //p'"),
	               NULL, 10));
}

static void a_cut_log_is_incomplete(void **state)
{
	static const char *const logs[] = {
		"printf '+ 0x10 0x8\\n- 0x10\\n+ 0x20 0x1'",
		"printf '+ 0x10 0x8\\n- 0x10\\n< 0x20\\n'",
		"printf '1: malloc 0x10 8\\n1: free 0x10\\n1: mall'",
		"printf 'v 10400 3\\na 8 0\\n+ 0\\n- 0\\n+ 0'",
		"printf '1\\n3\\na 0 8\\nf 0\\n'",
		"printf '{\"event\":\"alloc\",\"size\":8}\\n"
		"{\"event\":\"free\",\"request\":1}\\n{\"ev'",
		"printf '{\"event\":\"process\"}\\n{\"event\":\"alloc\",\"size\":8}\\n"
		"{\"event\":\"free\",\"request\":1}\\n'",
		"printf '+ 0x10 0x8\\n- 0x10\\n' | gzip | head -c -4",
		"printf '+ 0x10 0x8\\n- 0x10\\n' | zstd | head -c -2",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(logs); i++) {
		assert_contains(run_expecting(0, "%s | heaptrace import -", logs[i]).err, "log");
		run_expecting(3, "heaptrace report");
		assert_counts((struct counts){ 1, 1, 8, 0 });
	}
}

static void a_last_line_that_is_surely_whole_needs_no_newline(void **state)
{
	static const char *const logs[] = {
		"= Start\\n+ 0x10 0x8\\n- 0x10\\n= End",
		"+ 0x10 0x8\\n- 0x10",
		"1: malloc 0x10 8\\n1: free 0x10",
		"1\\n2\\na 0 8\\nf 0",
		"{\"event\":\"alloc\",\"size\":8}\\n{\"event\":\"free\",\"request\":1}",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(logs); i++) {
		run_expecting(0, "printf '%s' | heaptrace import - && heaptrace report", logs[i]);
		assert_counts((struct counts){ 1, 1, 8, 0 });
	}
}

static void a_bad_line_is_named_and_leaves_the_old_trace(void **state)
{
	static const char *const cases[][2] = {
		{ "= Start\\n\\n+ 0x10 lots\\n", "line 3: expected an mtrace record" },
		{ "+ 0x10 0x8\\n> 0x20 0x8\\n", "line 2: expected a '<' line" },
		{ "+ 0x10 0x1000000000000\\n", "line 1: no block can have" },
		{ "v 10400 3\\n+ 0\\n", "line 2: expected a heaptrack record" },
		{ "v 20000 4\\n", "file version 4 is newer" },
		{ "1: malloc 0x10 8\\n1: malloc 0x20 99999999999999999999\\n",
		  "line 2: expected a memory_replay" },
		{ "1\\n1\\n1\\na 0 8\\n", "line 4: expected a header of two or four" },
		{ "{\"event\":\"alloc\",\"size\":-1}\\n",
		  "line 1: expected \"size\" to be a whole number" },
		{ "{\"event\":\"alloc\"}\\n", "expected \"size\"" },
		{ "{\"event\":\"allok\"}\\n", "expected \"event\" to be one of" },
		{ "{\"event\":\"alloc\",\"size\":1} 7\\n", "expected one whole JSON object" },
		{ "{\"event\":\"alloc\",\"size\":1}\\n"
		  "{\"event\":\"alloc\",\"size\":1,\"request\":1}\\n",
		  "line 2: expected \"request\" to be that of no live block" },
		{ "[\\n", "not an array" },
		{ "Dear reader\\n", "line 1: no log of mtrace" },
		{ "\\xff\\xfe=\\0 \\0", "UTF-16" },
		{ "\\x1f\\x8b\\x08\\0\\0\\0\\0\\0\\0\\3\\xff\\xff", "compressed data is damaged" },
		{ "\\n", "it is empty" },
	};

	(void)state;
	run_expecting(0, "echo '+ 0x10 0x8' | heaptrace import - && cp trace.bin before");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_one_line(
			run_expecting(2, "printf '%s' | heaptrace import -", cases[i][0]).err,
			cases[i][1]);
		run_expecting(0, "cmp trace.bin before");
	}
	assert_one_line(run_expecting(2, "heaptrace import before").err,
	                "a heaptrace trace already");
	assert_one_line(run_expecting(2, "heaptrace import missing").err, "cannot read missing");
	assert_one_line(run_expecting(2, "heaptrace import .").err, "directory");
	assert_one_line(run_expecting(2, "heaptrace import --from=massif before").err, "mtrace");
	assert_one_line(
		run_expecting(2, "echo '+ 0x10 0x8' | heaptrace import --from=android -").err,
		"memory_replay");
	assert_one_line(
		run_expecting(
			2, "cp " SEEDS
			   "*/*.{txt,mtrace} . && zip -q two.zip all-* && heaptrace import two.zip")
			.err,
		"several files");
}

static void the_input_is_never_overwritten(void **state)
{
	(void)state;
	write_file("log", "+ 0x10 0x8\n");
	assert_one_line(run_expecting(2, "heaptrace import log -o ./log").err, "is the input");
	assert_string_equal(output_of("cat log"), "+ 0x10 0x8\n");
}

static void quirks_are_counted_and_told(void **state)
{
	(void)state;
	const char *told =
		run_expecting(0,
	                      "printf '+ 0x10 0x8\\n+ 0x10 0x4\\n- 0x99\\n' | heaptrace import -")
			.err;

	assert_contains(told, "1 free that matched no live block");
	assert_contains(told, "1 block whose address was allocated again");
	assert_counts((struct counts){ 2, 1, 8, 4 });
	assert_contains(
		run_expecting(0, "printf '1\\n1\\na 0 5000000000\\nf 0\\n' | heaptrace import -")
			.err,
		"1 line past");
	assert_counts((struct counts){ 1, 0, 5000000000, 5000000000 });
}

static void reallocs_stay_whole_in_a_long_log(void **state)
{
	(void)state;
	run_expecting(0, "(echo 2 2002; echo a 0 1; seq -f 'r 0 %%g' 1000; echo a 1 1; "
	                 "seq -f 'r 0 %%g' 1000) | heaptrace import -");
	assert_string_equal(output_of("heaptrace dump --format=jsonl | grep -c resized"), "4000\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_format_gives_its_counts_however_it_was_saved),
		scratch_test(a_real_mtrace_log_names_the_line),
		scratch_test(a_real_heaptrack_file_keeps_its_stacks),
		scratch_test(a_cut_log_is_incomplete),
		scratch_test(a_last_line_that_is_surely_whole_needs_no_newline),
		scratch_test(a_bad_line_is_named_and_leaves_the_old_trace),
		scratch_test(the_input_is_never_overwritten),
		scratch_test(quirks_are_counted_and_told),
		scratch_test(reallocs_stay_whole_in_a_long_log),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
