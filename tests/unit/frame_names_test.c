/* The names of functions, as fingerprints use them. */
#include "host/stacks/stack.h"
#include "support/shell.h"

#include <string.h>

static void short_names_drop_what_builds_disagree_on(void **state)
{
	static const char *const cases[][2] = {
		{ "load_row.constprop.0", "load_row" },
		{ "void List<int, (Mode)1>::push<char>(int) const [clone .cold]", "push" },
		{ "int push<char>(int)", "push" },
		{ "(anonymous namespace)::load(char const*, ...)", "load" },
		{ "main::{lambda(int)#1}::operator()(int) const", "operator" },
		{ "Table::name[abi:cxx11]() const &", "name" },
		{ "Table::~Table()", "~Table" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		size_t length;
		const char *name =
			frame_short_name(&(struct frame){ .function = cases[i][0] }, &length);

		assert_int_equal(length, strlen(cases[i][1]));
		assert_memory_equal(name, cases[i][1], length);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_names_drop_what_builds_disagree_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
