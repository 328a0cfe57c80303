/* The unwinder gives the stack that libgcc gives, at every allocation of optimised code. */
#include "support/shell.h"

#include <stdlib.h>

static void assert_stacks_agree(const char *command, long at_least)
{
	run_expecting(0, "test -e compare.so || build_unwinder_comparison.sh");
	const char *said =
		run_expecting(0, "LD_PRELOAD=$PWD/compare.so %s >/dev/null", command).err;

	assert_contains(said, " agreed\n");
	assert_in_range(strtol(said, NULL, 10), at_least, INT32_MAX);
}

static void unusual_frames(void **state)
{
	static const char *const flags[] = { "-O2", "-O0", "-O2 -fno-omit-frame-pointer",
		                             "-Os -no-pie -fstack-clash-protection" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		build_program("stack_shapes.c", flags[i]);
		assert_stacks_agree("./app", 20000);
	}
}

static void real_programs(void **state)
{
	(void)state;
	assert_stacks_agree("jq -n '[range(5000) | {a: tostring}] | group_by(.a[:2]) | tojson'",
	                    10000);
	if (run("command -v clang++").status)
		skip();
	assert_stacks_agree("clang++ -O2 -w -c "
	                    "\"$PROGRAMS/bad_alloc_is_caught.cpp\" -std=c++17",
	                    10000);
}

/* libgcc ends at generated code, so these are held against the names of their callers. */
static void frames_without_the_usual_rule(void **state)
{
	(void)state;
	build_program("rare_frames.c", "");
	run_expecting(0, "heaptrace record ./app");
	struct json_object *report = json_report(1);

	assert_int_equal(json_length(report, "/findings"), 4);
	for (size_t i = 0; i < 4; i++) {
		struct json_object *finding =
			json_object_array_get_idx(json_at(report, "/findings"), i);

		assert_int_equal(json_number(finding, "/count"), 100);
		assert_string_equal(json_text(finding, "/stack/2/function"), "main");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { scratch_test(unusual_frames),
		                            scratch_test(real_programs),
		                            scratch_test(frames_without_the_usual_rule) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
