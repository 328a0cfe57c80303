/* One test frees a block, and a later one frees it again. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

static char *volatile shared;

static void frees(void **state)
{
	free(shared = malloc(32));
}

static void is_clean(void **state)
{
	free(malloc(32));
}

static void frees_again(void **state)
{
	free(shared);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(frees), cmocka_unit_test(is_clean),
		                            cmocka_unit_test(frees_again) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
