/* What is particular to the copies of x86-64 code. */
#include "support/twins.h"

static void found_in_string_instructions(void **state)
{
	(void)state;
	check_program("x86_64/string_instructions.c", "");
}

static void found_in_avx2(void **state)
{
	(void)state;
	if (!__builtin_cpu_supports("avx2"))
		skip();
	check_program("x86_64/avx2_accesses.c", "-O1 -mavx2");
}

static void found_in_avx512(void **state)
{
	(void)state;
	if (!__builtin_cpu_supports("avx512bw"))
		skip();
	check_program("x86_64/avx512_accesses.c", "-O1 -mavx512bw");
}

static void assembly_needs_no_convention(void **state)
{
	(void)state;
	build_twins("gcc", "x86_64/hand_written.c", "");
	check_clean_twin("./app");
}

static void the_stack_goes_on_above_assembly(void **state)
{
	(void)state;
	build_twins("gcc", "x86_64/reads_in_assembly.c", "");
	run_expecting(0, "EXCESS=1 heaptrace record ./app");
	struct json_object *report = json_report(1);

	assert_int_equal(json_length(report, "/findings"), 2);
	for (int i = 0; i < 2; i++)
		assert_contains(
			output_of("heaptrace report --json --fail-on=none | jq -r "
		                  "'[.findings[%d].detected_stack[].function] | join(\" \")'",
		                  i),
			" call_assembly step_assembly main");
}

static void generated_code_may_switch_stacks(void **state)
{
	(void)state;
	build_twins("gcc", "x86_64/generated_stack_switch.c", "");
	check_twins("./app stays");
	run_expecting(0, "heaptrace record ./app switches");
	assert_contains(json_text(json_report(3), "/incomplete/0"), "switched to a stack");
}

static void hardened_code_runs_unchecked(void **state)
{
	(void)state;
	build_twins("clang", "compiled_loops.c", "-O2 -mspeculative-load-hardening");
	assert_string_equal(output_of("heaptrace record ./app"), output_of("./app"));
	assert_contains(json_text(json_report(3), "/incomplete/0"), "load-hardening");
}

static void handlers_see_the_original_registers(void **state)
{
	(void)state;
	check_program("x86_64/signal_contexts.c", "");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		scratch_test(found_in_string_instructions),
		scratch_test(found_in_avx2),
		scratch_test(found_in_avx512),
		scratch_test(assembly_needs_no_convention),
		scratch_test(the_stack_goes_on_above_assembly),
		scratch_test(generated_code_may_switch_stacks),
		scratch_test(hardened_code_runs_unchecked),
		scratch_test(handlers_see_the_original_registers),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
