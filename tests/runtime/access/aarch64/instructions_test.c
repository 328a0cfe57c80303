/* What is particular to the copies of A64 code. */
#include "support/twins.h"

#include <sys/auxv.h>

static void found_in_every_form_of_address(void **state)
{
	(void)state;
	check_program("aarch64/accesses.c", "");
}

static void found_in_atomics(void **state)
{
	(void)state;
	if (!(getauxval(AT_HWCAP) & HWCAP_ILRCPC))
		skip();
	check_program("aarch64/atomic_accesses.c", "-march=armv8.4-a");
}

static void found_in_sve(void **state)
{
	(void)state;
	if (!(getauxval(AT_HWCAP) & HWCAP_SVE))
		skip();
	check_program("aarch64/sve_accesses.c", "-march=armv8.2-a+sve");
	check_program("compiled_loops.c", "-O3 -march=armv8.2-a+sve");
}

static void returns_may_be_authenticated(void **state)
{
	(void)state;
	if (!(getauxval(AT_HWCAP) & HWCAP_PACA))
		skip();
	build_twins("g++", "leaves_frames.cpp",
	            "-O1 -march=armv8.3-a -mbranch-protection=standard");
	check_twins("./app");
}

static void handlers_see_the_original_registers(void **state)
{
	(void)state;
	check_program("aarch64/signal_contexts.c", "");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		scratch_test(found_in_every_form_of_address),
		scratch_test(found_in_atomics),
		scratch_test(found_in_sve),
		scratch_test(returns_may_be_authenticated),
		scratch_test(handlers_see_the_original_registers),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
