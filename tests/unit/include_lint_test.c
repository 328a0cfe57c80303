/* `make lint-includes`, on small trees that each break one rule. */
#include "support/shell.h"

#define LINT "python3 -B \"$SOURCE_DIR/tests/lint/includes.py\""

static void add_include(const char *path, const char *included)
{
	run_expecting(0, "mkdir -p $(dirname %s); echo '#include %s' >>%s", path, included, path);
}

static void make_lawful_tree(void)
{
	run_expecting(0, "rm -rf lib cmd");
	add_include("lib/shared/base/a.h", "<stdio.h>");
	add_include("lib/shared/heap/a.h", "\"shared/base/a.h\"");
	add_include("lib/guest/scan/a.h", "\"shared/heap/a.h\"");
	add_include("lib/guest/core/a.h", "\"guest/scan/a.h\"");
	add_include("lib/guest/core/a_private.h", "\"guest/core/a.h\"");
	add_include("lib/guest/core/a.c", "\"guest/core/a_private.h\"");
	add_include("lib/guest/core/b.h", "\"guest/core/a.h\"");
	add_include("lib/guest/core/c.h", "\"guest/core/b.h\"");
	add_include("lib/host/util/a.h", "\"shared/base/a.h\"");
	add_include("lib/host/report/text/a.h", "\"host/util/a.h\"");
	add_include("lib/host/report/a.h", "\"host/report/text/a.h\"");
	add_include("cmd/cli/a.h", "\"host/report/a.h\"");
	add_include("cmd/a.h", "\"cli/a.h\"");
}

static void a_lawful_tree_passes_and_an_empty_one_does_not(void **state)
{
	(void)state;
	assert_one_line(run_expecting(1, LINT).err, "no sources");
	make_lawful_tree();
	assert_string_equal(run_expecting(0, LINT).err, "");
}

static void each_violation_fails(void **state)
{
	static const struct {
		const char *path, *included, *message;
	} cases[] = {
		{ "lib/guest/core/x.c", "\"host/util/a.h\"", "guest may not include host" },
		{ "lib/guest/core/x.c", "<host/util/a.h>", "guest may not include host" },
		{ "lib/guest/core/x.c", "\"../../host/util/a.h\"", "guest may not include host" },
		{ "lib/host/util/x.c", "\"guest/scan/a.h\"", "host may not include guest" },
		{ "cmd/x.c", "\"guest/scan/a.h\"", "host may not include guest" },
		{ "lib/shared/heap/x.c", "\"guest/scan/a.h\"", "shared may not include guest" },
		{ "lib/shared/heap/x.c", "\"host/util/a.h\"", "shared may not include host" },
		{ "lib/shared/base/x.c", "\"shared/heap/a.h\"", "upward" },
		{ "lib/guest/scan/x.c", "\"guest/core/a.h\"", "upward" },
		{ "lib/host/util/deep/x.c", "\"host/report/text/a.h\"", "upward" },
		{ "lib/host/report/x.c", "\"cli/a.h\"", "upward" },
		{ "cmd/cli/x.c", "\"../a.h\"", "upward" },
		{ "lib/guest/core/a.c", "\"guest/core/b.h\"", "circle of 2 modules" },
		{ "lib/guest/core/a_private.h", "\"c.h\"", "circle of 3 modules" },
		{ "lib/guest/novel/x.c", "<stdio.h>", "unknown folder" },
		{ "lib/host/x.c", "<stdio.h>", "unknown folder" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		make_lawful_tree();
		add_include(cases[i].path, cases[i].included);
		assert_contains(run_expecting(1, LINT).err, cases[i].message);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_lawful_tree_passes_and_an_empty_one_does_not),
		scratch_test(each_violation_fails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
