/* One test leaks, and one is meant to die. */
#include <check.h>
#include <signal.h>
#include <stdlib.h>

static void *volatile sink;

START_TEST(loses)
{
	sink = malloc(32);
	sink = NULL;
}
END_TEST

START_TEST(aborts)
{
	abort();
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("suite");
	TCase *memory = tcase_create("memory");
	TCase *death = tcase_create("death");
	SRunner *runner = srunner_create(suite);

	tcase_add_test(memory, loses);
	tcase_add_test_raise_signal(death, aborts, SIGABRT);
	tcase_set_timeout(memory, 0);
	tcase_set_timeout(death, 0);
	suite_add_tcase(suite, memory);
	suite_add_tcase(suite, death);
	srunner_run_all(runner, CK_SILENT);
	int failed = srunner_ntests_failed(runner);

	srunner_free(runner);
	return failed;
}
