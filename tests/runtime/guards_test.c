/* Page guards and --watch, on the classic bugs and in the situations that could upset them. */
#include "support/marks.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define OLD_KERNEL "./old_kernel "

enum {
	ALIGNMENT = 16
};

static const struct element {
	const char *flags;
	int size;
	bool is_text;
} elements[] = {
	{ "-DELEMENT=char", 1, true },
	{ "-DELEMENT=wchar_t -DWIDE", 4, true },
	{ "-DELEMENT=int64_t", 8, false },
	{ "'-DELEMENT=struct pair'", 12, false },
};

/* Where a bug strays, and so which distances are tried. */
enum reach {
	WRITES_PAST,
	READS_PAST,
	WRITES_BEFORE,
	MISUSES_BLOCK,
	HAS_NO_BLOCK
};

static const struct bug {
	const char *name, *kind;
	enum reach reach;
	bool needs_text;
} bugs[] = {
	{ "overflow_loop", "overflow", WRITES_PAST, false },
	{ "overflow_memcpy", "overflow", WRITES_PAST, false },
	{ "overflow_strcpy", "overflow", WRITES_PAST, true },
	{ "overflow_strncat", "overflow", WRITES_PAST, true },
	{ "overflow_snprintf", "overflow", WRITES_PAST, true },
	{ "overread_loop", "overflow", READS_PAST, false },
	{ "overread_memcpy", "overflow", READS_PAST, false },
	{ "underflow_loop", "underflow", WRITES_BEFORE, false },
	{ "underflow_memcpy", "underflow", WRITES_BEFORE, false },
	{ "underflow_strcpy", "underflow", WRITES_BEFORE, true },
	{ "read_freed", "read-after-free", MISUSES_BLOCK, false },
	{ "write_freed", "write-after-free", MISUSES_BLOCK, false },
	{ "print_freed", "read-after-free", MISUSES_BLOCK, true },
	{ "read_returned", "read-after-free", MISUSES_BLOCK, false },
	{ "free_twice", "double-free", MISUSES_BLOCK, false },
	{ "free_interior", "invalid-free", MISUSES_BLOCK, false },
	{ "free_stack", "invalid-free", HAS_NO_BLOCK, false },
	{ "free_static", "invalid-free", HAS_NO_BLOCK, false },
};

/* The block's length in elements, and how many bytes too far the bug goes. */
static const struct distance {
	enum reach reach;
	int count, bytes;
} distances[] = {
	{ WRITES_PAST, 13, 1 },    { WRITES_PAST, 16, 1 },    { WRITES_PAST, 50, 20000 },
	{ READS_PAST, 16, 1 },     { READS_PAST, 50, 20000 }, { WRITES_BEFORE, 13, 1 },
	{ WRITES_BEFORE, 50, 64 }, { MISUSES_BLOCK, 13, 1 },  { HAS_NO_BLOCK, 13, 1 },
};

/* Runs a command that writes trace.bin. Debug replay must notice its one error again. */
static struct json_object *only_finding(const char *record, const char *kind)
{
	assert_contains(output_of("%s", record), "went on");
	struct outcome replayed = run("heaptrace replay --json");
	struct json_object *report = parse_json(replayed.out);

	if (replayed.status != 1 || json_length(report, "/findings") != 1 ||
	    strcmp(json_text(report, "/findings/0/kind"), kind) != 0 ||
	    !json_object_get_boolean(json_at(report, "/findings/0/noticed")))
		fail_msg("%s: expected one noticed %s, not %s", record, kind, replayed.out);
	return json_at(report, "/findings/0");
}

PRINTF_LIKE(2) static struct json_object *finding_of(const char *kind, const char *format, ...)
{
	char record[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(record, sizeof record, format, arguments);
	va_end(arguments);
	return only_finding(record, kind);
}

static void assert_caught_in_the_act(struct json_object *finding)
{
	assert_null(json_at(finding, "/watch_command"));
	assert_names_line(finding, "/detected_stack", "culprit");
}

static void try_bug(const struct bug *bug, const struct element *element, struct distance distance)
{
	int excess = (distance.bytes + element->size - 1) / element->size;
	int size = distance.count * element->size;
	bool only_hits_guard_bytes =
		bug->reach == WRITES_BEFORE ||
		(bug->reach == WRITES_PAST && excess * element->size <= (-size & (ALIGNMENT - 1)));
	struct json_object *finding = finding_of(bug->kind, "heaptrace record ./app %s %d %d",
	                                         bug->name, distance.count, excess);

	if (bug->reach != HAS_NO_BLOCK) {
		assert_names_line(finding, "/stack", "allocation");
		assert_int_equal(json_number(finding, "/size"), size);
	}
	if (only_hits_guard_bytes)
		finding = only_finding(json_text(finding, "/watch_command"), bug->kind);
	assert_caught_in_the_act(finding);
	run_expecting(0, "heaptrace check ./app %s %d 0", bug->name, distance.count);
}

static void classic_bugs_are_caught_and_their_twins_pass(void **state)
{
	(void)state;
	for (const struct element *element = elements; element < elements + COUNT_OF(elements);
	     element++) {
		build_program("classic_bugs.c", element->flags);
		for (const struct bug *bug = bugs; bug < bugs + COUNT_OF(bugs); bug++)
			for (size_t i = 0; i < COUNT_OF(distances); i++)
				if (distances[i].reach == bug->reach &&
				    (element->is_text || !bug->needs_text))
					try_bug(bug, element, distances[i]);
	}
}

/* delete[] takes guard bytes for its count, and destructors run wild. */
static void assert_wild_destructors_are_caught(int maker)
{
	run_expecting(1, "ulimit -c 0; heaptrace check --json -o report.json ./app %d 2", maker);
	struct json_object *report = json_from(0, "cat report.json");

	assert_int_equal(json_length(report, "/findings"), 1);
	assert_string_equal(json_text(report, "/findings/0/kind"), "crash");
	assert_names_line(report, "/findings/0/detected_stack", "wild write");
	assert_string_equal(json_text(report, "/findings/0/detected_stack/1/function"), "main");
}

static void every_mismatched_pair_is_caught(void **state)
{
	static const char *const flags[] = { "-DELEMENT=char", "-DELEMENT=with_destructor" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		build_program("mismatched_pairs.cpp", flags[i]);
		for (int pair = 0; pair < 9; pair++) {
			int maker = pair / 3;
			int releaser = pair % 3;

			if (maker == releaser) {
				run_expecting(0, "heaptrace check ./app %d %d", maker, releaser);
				continue;
			}
			if (i == 1 && releaser == 2) {
				assert_wild_destructors_are_caught(maker);
				continue;
			}
			struct json_object *finding = finding_of(
				"mismatched-free", "heaptrace record ./app %d %d", maker, releaser);

			assert_names_line(finding, "/stack", "allocation");
			assert_caught_in_the_act(finding);
		}
	}
}

static void build_with_old_kernel(const char *source)
{
	build_program("without_guard_regions.c", "");
	run_expecting(0, "mv app old_kernel");
	build_program(source, "");
}

static void mprotect_serves_where_there_are_no_guard_regions(void **state)
{
	(void)state;
	build_with_old_kernel("classic_bugs.c");
	for (const struct bug *bug = bugs; bug < bugs + COUNT_OF(bugs); bug++)
		assert_caught_in_the_act(finding_of(
			bug->kind, OLD_KERNEL "heaptrace record %s ./app %s 48 9",
			bug->reach == WRITES_BEFORE ? "--guard=page-before" : "--guard=page",
			bug->name));
}

static void guard_styles_catch_what_they_promise(void **state)
{
	(void)state;
	build_program("guard_situations.c", "");
	assert_caught_in_the_act(finding_of(
		"underflow", "heaptrace record --guard=page-before ./app read_before 29"));
	assert_caught_in_the_act(finding_of("overflow", "heaptrace record ./app late_stack 32"));
	struct json_object *late =
		finding_of("overflow", "heaptrace record --guard=bytes ./app late_stack 32");

	assert_caught_in_the_act(only_finding(json_text(late, "/watch_command"), "overflow"));
}

static void running_out_of_mappings_falls_back_to_guard_bytes(void **state)
{
	static const char *const kernels[] = { "", OLD_KERNEL };

	(void)state;
	build_with_old_kernel("guard_situations.c");
	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		finding_of("overflow", "%sheaptrace record --guard=page ./app many_blocks 32",
		           kernels[i]);
		finding_of("overflow", "%sheaptrace record --guard=page ./app no_mappings_left 32",
		           kernels[i]);
	}
}

static void vectorised_functions_raise_no_alarm(void **state)
{
	static const char *const masked_features[] = { "", "-AVX512F,-AVX512VL,-AVX512BW",
		                                       "-AVX512F,-AVX512VL,-AVX512BW,-AVX2" };

	(void)state;
	build_program("vector_strings.c", "");
	for (size_t i = 0; i < COUNT_OF(masked_features); i++)
		run_expecting(0,
		              "export GLIBC_TUNABLES=glibc.cpu.hwcaps=%s; heaptrace check ./app && "
		              "heaptrace check --guard=page ./app && "
		              "heaptrace check --guard=page-before ./app",
		              masked_features[i]);
}

static void signal_masks_and_handlers_hide_nothing(void **state)
{
	static const char *const situations[] = { "blocked_in_thread", "blocked_alone",
		                                  "blocked_in_handler", "own_handlers",
		                                  "shared_by_threads" };

	(void)state;
	build_program("guard_situations.c", "");
	for (size_t i = 0; i < COUNT_OF(situations); i++) {
		assert_caught_in_the_act(
			finding_of("overflow", "heaptrace record ./app %s 32", situations[i]));
		assert_caught_in_the_act(finding_of(
			"overflow", "heaptrace record --watch=1 ./app %s 29", situations[i]));
	}
}

static void system_calls_work_and_are_named_when_guilty(void **state)
{
	static const char *const options[] = { "", "--guard=page-before", "--watch=1" };

	(void)state;
	build_program("guard_situations.c", "");
	for (size_t i = 0; i < COUNT_OF(options); i++)
		run_expecting(0, "heaptrace check %s ./app system_calls 1001", options[i]);
	assert_caught_in_the_act(
		finding_of("overflow", "heaptrace record ./app overrun_by_read 32"));
	assert_caught_in_the_act(
		finding_of("overflow", "heaptrace record ./app overrun_by_fread 8192"));
	assert_caught_in_the_act(
		finding_of("read-after-free", "heaptrace record ./app write_out_freed 32"));
	assert_caught_in_the_act(
		finding_of("overflow", "heaptrace record --watch=1 ./app overrun_by_read 29"));
	assert_caught_in_the_act(
		finding_of("overflow", "heaptrace record --watch=1 ./app overrun_by_readv 9001"));
}

static void freed_guards_are_used_again_unless_watched(void **state)
{
	(void)state;
	build_with_old_kernel("guard_situations.c");
	run_expecting(0, OLD_KERNEL
	              "heaptrace record --watch=1 --guard=page ./app write_long_after_free 29");
	struct json_object *report = json_from(1, "heaptrace report --json");

	assert_contains(run_expecting(1, "heaptrace report").out, "on 20,002 of 20,002 blocks");
	assert_int_equal(json_number(report, "/findings/0/request"), 1);
	assert_string_equal(json_text(report, "/findings/0/kind"), "write-after-free");
	assert_caught_in_the_act(json_at(report, "/findings/0"));
}

static void a_forked_child_counts_only_its_own_page_guards(void **state)
{
	(void)state;
	run_expecting(0, "g++ -g -w -pthread \"$SOURCE_DIR/traces/workers.cpp\" -o app && "
	                 "heaptrace record --guard=page ./app");
	struct json_object *report = json_from(1, "heaptrace report --json");

	assert_int_equal(json_number(report, "/processes/1/summary/allocations"), 1);
	assert_int_equal(json_number(report, "/processes/1/summary/page_guarded"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(classic_bugs_are_caught_and_their_twins_pass),
		scratch_test(every_mismatched_pair_is_caught),
		scratch_test(mprotect_serves_where_there_are_no_guard_regions),
		scratch_test(guard_styles_catch_what_they_promise),
		scratch_test(running_out_of_mappings_falls_back_to_guard_bytes),
		scratch_test(vectorised_functions_raise_no_alarm),
		scratch_test(signal_masks_and_handlers_hide_nothing),
		scratch_test(system_calls_work_and_are_named_when_guilty),
		scratch_test(freed_guards_are_used_again_unless_watched),
		scratch_test(a_forked_child_counts_only_its_own_page_guards),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
