/*
 * Rules and baselines with tens of thousands of findings. Trying each against each would take many
 * times the processor time that these commands are allowed.
 */
#include "support/shell.h"

#define LIMITED "ulimit -t 20; heaptrace "

enum {
	LEAKS = 20000
};

/* Each leak comes through `hold`, from a function of its own whose name begins with `prefix`. */
static void import_leaks(const char *prefix)
{
	run_expecting(0,
	              "seq %d | jq -c '{event: \"alloc\", size: 8, stack: [{function: \"hold\"},"
	              "{function: \"%s_\\(.)\"}, {function: \"main\"}]}' >log.jsonl;"
	              "heaptrace import -o %s.bin log.jsonl",
	              LEAKS, prefix, prefix);
}

static void each_leak_finds_its_own_rule(void **state)
{
	(void)state;
	import_leaks("load");
	/* Beyond 16 MiB, with a comment before each rule. */
	run_expecting(0,
	              "{ heaptrace report --format=valgrind load.bin || true; } |"
	              "sed 's/^#.*/&&&&&&&&&&&&&&&&&&&&/; s/fun:load_777$/fun:gone/;"
	              "s/fun:\\(load_.*5\\)$/fun:*\\1/' >valgrind.supp;"
	              "test $(stat -c %%s valgrind.supp) -gt 17000000;"
	              "seq %d | sed '/^777$/d; s/.*/leak:load_&$/' >lsan.supp",
	              LEAKS);
	for (int i = 0; i < 2; i++) {
		const char *text =
			run_expecting(1, LIMITED "report --suppressions=%s.supp load.bin",
		                      i ? "lsan" : "valgrind")
				.out;

		assert_contains(text, "FAIL: 8 bytes leaked in 1 block");
		assert_contains(text, " load_777\n");
	}
}

static void renamed_callers_are_all_new_and_all_fixed(void **state)
{
	(void)state;
	import_leaks("load");
	import_leaks("fetch");
	run_expecting(1, "heaptrace report --json -o load.json load.bin");
	run_expecting(1, LIMITED "diff --json load.json fetch.bin >diff.json");
	assert_string_equal(output_of("jq -c '[.new, .fixed | length]' diff.json"),
	                    "[20000,20000]\n");
	run_expecting(0, LIMITED "diff load.json load.bin");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_leak_finds_its_own_rule),
		scratch_test(renamed_callers_are_all_new_and_all_fixed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
