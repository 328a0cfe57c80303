/* The library and its manual agree. */
#include "support/shell.h"

static void only_documented_names_are_exported(void **state)
{
	(void)state;
	assert_string_equal(output_of("undocumented_names.sh"), "");
}

/* Each page's example, and the output that the page shows for it. */
static void examples_build_against_an_installed_copy(void **state)
{
	static const struct {
		const char *name;
		int status;
	} pages[] = {
		{ "heaptrace", 0 },
		{ "heaptrace-api", 1 },
		{ "heaptrace-pools", 0 },
		{ "heaptrace-crtdbg", 0 },
	};
	static const char *const compilers[] = { "gcc -std=c11", "clang", "g++ -xc++",
		                                 "gcc -static" };

	(void)state;
	run_expecting(0, "env -u MAKEFLAGS -u MAKELEVEL make -s -C \"$SOURCE_DIR\" install "
	                 "BUILD=\"$BUILD_DIR\" PREFIX=\"$PWD/prefix\" -o all");
	for (size_t page = 0; page < COUNT_OF(pages); page++)
		for (size_t i = 0; i < COUNT_OF(compilers); i++)
			run_expecting(0, "try_manual_example.sh prefix %s %d %s", pages[page].name,
			              pages[page].status, compilers[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(only_documented_names_are_exported),
		scratch_test(examples_build_against_an_installed_copy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
