/* Stray accesses are found wherever the code runs, and whatever makes them. */
#include "support/twins.h"

static void in_every_place(void **state)
{
	(void)state;
	build_twins("gcc", "places.c", "-DLIBRARY=1 -shared -fPIC");
	run_expecting(0, "mv app linked.so");
	build_twins("gcc", "places.c", "-DLIBRARY=2 -shared -fPIC");
	run_expecting(0, "mv app opened.so");
	build_twins("gcc", "places.c", "./linked.so");
	check_twins("./app");
}

static void in_a_library_that_a_helper_opens(void **state)
{
	(void)state;
	/* bash takes it for a command of its own, once it finds a struct of that name. */
	write_file("command.c",
	           "int entry(void);\nchar *help[] = { 0 };\n"
	           "struct { char *name; void *run; int on; char **help, *usage, *more; }\n"
	           "entry_struct = { \"entry\", entry, 1, help, \"\" };\n");
	build_twins("gcc", "opened_by_helper.c", "-shared -fPIC command.c");
	check_twins("sh -c 'bash -c \"enable -f ./app entry; entry\"; true'");
}

static void in_code_that_has_long_been_right(void **state)
{
	(void)state;
	build_twins("g++", "late_bugs.cpp", "");
	check_twins("./app");
}

static void by_each_function_that_misuses_one_block(void **state)
{
	(void)state;
	check_program("one_block_twice.c", "");
}

static void by_unaligned_words(void **state)
{
	(void)state;
	check_program("unaligned_words.c", "-O1");
}

static void by_string_functions(void **state)
{
	(void)state;
	check_program("string_functions.c", "");
	/* libc has other forms for older processors. */
	check_twins("env GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX2,-SSE4_2 ./app");
}

static void by_fortified_functions(void **state)
{
	(void)state;
	check_program("string_functions.c", "-O1 -D_FORTIFY_SOURCE=2");
	assert_contains(output_of("nm -u app"), "__memcpy_chk");
}

static void by_the_rest_of_libc(void **state)
{
	(void)state;
	check_program("libc_users.c", "");
}

static void by_the_kernel(void **state)
{
	(void)state;
	check_program("system_calls.c", "");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		scratch_test(in_every_place),
		scratch_test(in_a_library_that_a_helper_opens),
		scratch_test(in_code_that_has_long_been_right),
		scratch_test(by_each_function_that_misuses_one_block),
		scratch_test(by_unaligned_words),
		scratch_test(by_string_functions),
		scratch_test(by_fortified_functions),
		scratch_test(by_the_rest_of_libc),
		scratch_test(by_the_kernel),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
