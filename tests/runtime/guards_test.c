/* Guard bytes, page guards and --watch, in the situations that could upset them. */
#include "support/findings.h"
#include "support/marks.h"

enum {
	MAKER_NEW = 1
};

/* delete[] takes guard bytes for its count, and destructors run wild. */
static void assert_wild_destructors_are_caught(int maker)
{
	run_expecting(1, "ulimit -c 0; heaptrace check --json -o report.json ./app %d 2", maker);
	struct json_object *report = json_from(0, "cat report.json");
	/* The crash shows the mismatch only where the block is one object. */
	size_t mismatches = maker == MAKER_NEW;

	assert_int_equal(json_length(report, "/findings"), mismatches + 2);
	if (mismatches)
		assert_string_equal(json_text(report, "/findings/0/kind"), "mismatched-free");
	struct json_object *underflow = json_item(report, "/findings", mismatches);
	struct json_object *crash = json_item(report, "/findings", mismatches + 1);

	assert_string_equal(json_text(underflow, "/kind"), "underflow");
	assert_names_line(underflow, "/detected_stack", "culprit");
	assert_string_equal(json_text(crash, "/kind"), "crash");
	assert_names_line(crash, "/detected_stack", "wild write");
	assert_string_equal(json_text(crash, "/detected_stack/1/function"), "main");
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
				if (decoder_is_built_in)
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

static void guard_styles_catch_what_they_promise(void **state)
{
	(void)state;
	build_program("guard_situations.c", "");
	assert_caught_in_the_act(finding_of(
		"underflow",
		"heaptrace record --access=none --guard=page-before ./app read_before 29"));
	assert_caught_in_the_act(
		finding_of("overflow", "heaptrace record %s ./app late_stack 32", IN_THE_ACT));
	struct json_object *late =
		finding_of("overflow", "heaptrace record --access=none ./app late_stack 32");

	assert_caught_in_the_act(only_finding(json_text(late, "/watch_command"), "overflow"));
}

static void running_out_of_mappings_falls_back_to_guard_bytes(void **state)
{
	static const char *const kernels[] = { "", OLD_KERNEL };

	(void)state;
	build_with_old_kernel("guard_situations.c");
	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		finding_of("overflow",
		           "%sheaptrace record --access=none --guard=page ./app many_blocks 32",
		           kernels[i]);
		finding_of(
			"overflow",
			"%sheaptrace record --access=none --guard=page ./app no_mappings_left 32",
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

/* With ZYDIS=no only the page guard stops an overflow, and alignment may leave a gap before it. */
static int watched_size(int size)
{
	return decoder_is_built_in ? size : (size + 15) / 16 * 16;
}

static void signal_masks_and_handlers_hide_nothing(void **state)
{
	static const char *const situations[] = { "blocked_in_thread", "blocked_alone",
		                                  "blocked_in_handler", "own_handlers",
		                                  "shared_by_threads" };

	(void)state;
	build_program("guard_situations.c", "");
	for (size_t i = 0; i < COUNT_OF(situations); i++) {
		assert_caught_in_the_act(finding_of("overflow", "heaptrace record %s ./app %s 32",
		                                    IN_THE_ACT, situations[i]));
		assert_caught_in_the_act(finding_of("overflow",
		                                    "heaptrace record --watch=1 ./app %s %d",
		                                    situations[i], watched_size(29)));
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
		finding_of("overflow", "heaptrace record %s ./app overrun_by_read 32", IN_THE_ACT));
	assert_caught_in_the_act(finding_of(
		"overflow", "heaptrace record %s ./app overrun_by_fread 8192", IN_THE_ACT));
	assert_caught_in_the_act(finding_of(
		"read-after-free", "heaptrace record %s ./app write_out_freed 32", IN_THE_ACT));
	assert_caught_in_the_act(finding_of("overflow",
	                                    "heaptrace record --watch=1 ./app overrun_by_read %d",
	                                    watched_size(29)));
	/* At a page guard, readv only comes up short. */
	if (decoder_is_built_in)
		assert_caught_in_the_act(finding_of(
			"overflow", "heaptrace record --watch=1 ./app overrun_by_readv 9001"));
}

static void freed_guards_are_used_again_unless_watched(void **state)
{
	(void)state;
	build_with_old_kernel("guard_situations.c");
	run_expecting(0, OLD_KERNEL
	              "heaptrace record --watch=1 --guard=page ./app write_long_after_free 29");
	struct json_object *report = json_from(1, "heaptrace report --json");

	assert_int_equal(json_number(report, "/summary/page_guarded"), 20002);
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
		scratch_test(every_mismatched_pair_is_caught),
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
