/* Programs that could notice that they run from a copy. They must not, and must stay checked. */
#include "support/twins.h"

static void compilers_raise_no_alarm(void **state)
{
	static const char *const compilers[] = { "gcc", "clang" };
	static const char *const levels[] = { "-O0", "-O1", "-O2", "-O3 -march=native" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(compilers); i++) {
		for (size_t j = 0; j < COUNT_OF(levels); j++) {
			build_twins(compilers[i], "compiled_loops.c", levels[j]);
			check_twins("./app");
		}
	}
}

static void code_may_change(void **state)
{
	(void)state;
	write_file("give.c", "int give(void) { return VALUE; }\n");
	run_expecting(0, "for n in 0 1; do gcc -shared -DVALUE=$n give.c -o gives_$n.so; done");
	build_twins("gcc", "changing_code.c", "");
	check_twins("./app");
}

static void frames_may_be_left_in_any_way(void **state)
{
	(void)state;
	build_twins("g++", "leaves_frames.cpp", "-O1");
	check_twins("./app");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		scratch_test(compilers_raise_no_alarm),
		scratch_test(code_may_change),
		scratch_test(frames_may_be_left_in_any_way),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
