/* What code from Windows expects of <heaptrace/crtdbg.h>, beyond the heap itself. */
#include "support/library.h"

#include "host/util/memory.h"

static void ported_code(void **state)
{
	static const struct expectation rows[] = {
		{ "./app frees_after_check", ABORTED, { "HEAP CORRUPTION" } },
		{ "./app reallocates_after_check", ABORTED, { "HEAP CORRUPTION" } },
		{ "./app repairs_after_check", 0, { "HEAP CORRUPTION" } },
		{ "./app reports_wide_text",
		  ABORTED,
		  { "Gr\u00F6\u00DFe \U0001F600 7\n", "Assertion failed: caf\u00E9\n" } },
		{ "./app hooks_wide_text", 0, { NULL } },
		{ "./app copies_names", 0, { NULL } },
	};
	char *flags = concat("-D_DEBUG ", *state, NULL);

	build_program("ported_from_windows.c", flags);
	free(flags);
	expect_all(rows, COUNT_OF(rows));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		linked_test(ported_code, SHARED),
		linked_test(ported_code, STATIC),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
