/* What the text leaves out so that it can be read, and that --all and JSON keep. */
#include "support/shell.h"

static void cplusplus_is_shown_as_it_was_written(void **state)
{
	(void)state;
	build_program("suites/map_and_vector.cpp", "");
	run_expecting(0, "heaptrace record ./app");
	const char *text = run_expecting(1, "heaptrace report").out;

	assert_contains(text, " in std::vector<std::string>::push_back(std::string&&)\n");
	run_expecting(1, "heaptrace report --format={text:o.txt,html:o.html,json:o.json}");
	run_expecting(1, "grep -E '_M_realloc_|char_traits' o.txt");
	run_expecting(0, "grep _M_realloc_ o.json");
	assert_contains(run_expecting(1, "heaptrace report --all").out, "std::char_traits<char>");
}

static void a_lost_structure_is_one_entry(void **state)
{
	(void)state;
	build_program("suites/map_and_vector.cpp", "");
	run_expecting(1, "heaptrace check --format={text:o.txt,github:o.github,json:o.json} ./app");
	assert_string_equal(output_of("grep -c '^#' o.txt; grep -c '^   holds #' o.txt; "
	                              "grep -c ^::error o.github; jq '.findings | length' o.json"),
	                    "2\n4\n2\n6\n");
}

static void a_named_wrapper_blames_its_caller(void **state)
{
	(void)state;
	build_program("suites/map_and_vector.cpp", "");
	run_expecting(1, "heaptrace check --wrapper='lo*' --format=json:o.json ./app");
	assert_string_equal(output_of("jq -c '[.findings[].function] | unique' o.json"),
	                    "[\"main\"]\n");
}

static void names_that_differ_by_one_bit_stay_apart(void **state)
{
	(void)state;
	run_expecting(
		0,
		"for name in {a..z} {a..z}ar; do size=$((size + 1)); echo $name $size; "
		"echo \"void $name() { malloc($size); }\" >>names.c; "
		"done | sort >expected; echo \"int main() { $(sed 's/ .*/();/' expected) }\" >>names.c; "
		"gcc -g -w -fno-builtin -include stdlib.h names.c -o app");
	run_expecting(1, "heaptrace check --format=json:o.json ./app");
	run_expecting(
		0,
		"jq -r '.findings[] | \"\\(.function) \\(.bytes)\"' o.json | sort | diff expected -");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(cplusplus_is_shown_as_it_was_written),
		scratch_test(a_lost_structure_is_one_entry),
		scratch_test(a_named_wrapper_blames_its_caller),
		scratch_test(names_that_differ_by_one_bit_stay_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
