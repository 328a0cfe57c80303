/* Copied code must leave the same registers, flags and memory as the original. */
#include "support/random_code.h"
#include "support/twins.h"

#include <stdlib.h>
#include <string.h>

static void compare_runs(uint64_t seed)
{
	static const char *const ways[] = { "",          "timer",          "stray", "stray timer",
		                            "generated", "generated timer" };

	write_random_code("random.s", seed);
	build_twins("gcc", "runs_random_code.c",
	            seed % 4 == 3 ? "-O1 random.s -no-pie" : "-O1 random.s -fPIE -pie");
	run_expecting(0, "./app >bare.txt");
	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		int errors = strstr(ways[i], "stray") != NULL;

		run_expecting(0, "SEED=%d heaptrace record ./app %s | diff bare.txt -", (int)seed,
		              ways[i]);
		struct json_object *report = json_report(errors);

		assert_int_equal(json_number(report, "/summary/errors"), errors);
		assert_int_equal(json_length(report, "/incomplete"), 0);
	}
}

/* SEEDS=N in the environment makes a longer search. */
static void copies_behave_as_their_originals(void **state)
{
	const char *seeds = getenv("SEEDS");

	(void)state;
	for (uint64_t seed = 0; seed < (seeds ? strtoull(seeds, NULL, 10) : 4); seed++)
		compare_runs(seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(copies_behave_as_their_originals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
