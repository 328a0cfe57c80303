/* Suppression files against the real Valgrind, in both directions. */
#include "support/shell.h"

#define VALGRIND "valgrind -q --leak-check=full --errors-for-leak-kinds=definite,indirect "

static const char *const levels[] = { "-O0", "-O2" };

static void its_rules_silence_heaptrace(void **state)
{
	(void)state;
	for (size_t i = 0; i < COUNT_OF(levels); i++) {
		build_program("suites/valgrind_names.cpp", levels[i]);
		run_expecting(
			0, VALGRIND
			"--show-leak-kinds=all --gen-suppressions=all ./app 2>&1 | grep -v '^==' >theirs.supp");
		run_expecting(
			0,
			"printf '{\\nnewer\\nMemcheck:UnsafeZeroSize\\nfun:memalign\\n}\\n' >>theirs.supp");
		run_expecting(0, "heaptrace check --suppressions=theirs.supp ./app");
		assert_contains(
			run_expecting(1, "heaptrace check --suppressions=theirs.supp ./app more")
				.err,
			"FAIL: 9 bytes leaked in 1 block");
	}
}

static void our_rules_silence_valgrind(void **state)
{
	(void)state;
	for (size_t i = 0; i < COUNT_OF(levels); i++) {
		build_program("suites/valgrind_names.cpp", levels[i]);
		run_expecting(1, "heaptrace check --format=valgrind:ours.supp ./app");
		run_expecting(0, VALGRIND "--error-exitcode=9 --suppressions=ours.supp ./app");
		run_expecting(0, "heaptrace check --suppressions=ours.supp ./app");
		assert_contains(
			run_expecting(1, "heaptrace check --suppressions=ours.supp ./app more").err,
			"FAIL: 9 bytes leaked in 1 block");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(its_rules_silence_heaptrace),
		scratch_test(our_rules_silence_valgrind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
