/* Fingerprints, baselines and diff, as a program is edited and rebuilt. */
#include "support/shell.h"

/* Records old_leaks.c as a sed script leaves it, in a folder of its own. Returns its stderr. */
static const char *record_edit(const char *name, const char *script, const char *compiler)
{
	return run_expecting(0, "record_edit.sh %s '%s' %s", name, script, compiler).err;
}

static void make_baseline(const char *compiler)
{
	record_edit("old", "", compiler);
	run_expecting(
		1, "heaptrace report old.bin --format=baseline:baseline.json --json -o old.json");
}

static struct json_object *against_baseline(int status, const char *name)
{
	run_expecting(status, "heaptrace report --baseline=old.json %s.bin", name);
	return json_from(status, "heaptrace report --json --baseline=baseline.json %s.bin", name);
}

static void assert_fails_only_on(struct json_object *report, int bytes, const char *novelty)
{
	assert_int_equal(json_number(report, "/findings/0/bytes"), bytes);
	assert_string_equal(json_text(report, "/findings/0/baseline"), novelty);
	assert_true(json_object_get_boolean(json_at(report, "/findings/0/gated")));
	assert_false(json_object_get_boolean(json_at(report, "/findings/1/gated")));
}

static void an_unrelated_edit_passes_and_a_new_leak_fails(void **state)
{
	(void)state;
	make_baseline("gcc");
	record_edit("moved",
	            "s/.. more settings ../free(malloc(5));\\n\\n/; s/malloc(10);/malloc( 10 ); "
	            "\\/\\/ old/",
	            "gcc");
	assert_int_equal(json_length(against_baseline(0, "moved"), "/fixed"), 0);
	run_expecting(1, "heaptrace report --format=baseline:moved.json moved.bin");
	run_expecting(0, "cmp moved.json baseline.json");
	record_edit("caller", "s/load_rows(argc)/load_rows(argc + 0)/", "gcc");
	against_baseline(0, "caller");
	record_edit("beside", "s/.. more settings ../last = malloc(7);/", "gcc");
	assert_fails_only_on(against_baseline(1, "beside"), 7, "new");
	record_edit("wrapped", "s/.. more rows ../last = xmalloc(8);/", "gcc");
	assert_fails_only_on(against_baseline(1, "wrapped"), 8, "new");
	record_edit("grown", "s/i < count/i <= count/", "gcc");
	assert_fails_only_on(against_baseline(1, "grown"), 60, "grown");
	run_expecting(0, "heaptrace report --baseline=baseline.json --max-leak-bytes=30 grown.bin");
}

static void every_format_names_the_caller_of_a_wrapper(void **state)
{
	static const struct {
		const char *command;
		int status;
		const char *pattern;
	} outputs[] = {
		{ "report --format=github", 1, "line=27,.*30 bytes" },
		{ "report --format=junit", 1, "30 b.*lost, in load_rows" },
		{ "report --format=sarif", 1, "30 b.*lost, in load_rows" },
		{ "dump", 0, " 30 .* app.c:27 load_rows" },
		{ "replay --until=3", 1, "30 bytes at.*:27 in load_rows" },
	};

	(void)state;
	record_edit("old", "", "gcc");
	struct json_object *report = json_from(1, "heaptrace report --json old.bin");

	assert_int_equal(json_number(report, "/findings/1/bytes"), 30);
	assert_string_equal(json_text(report, "/findings/1/stack/0/function"), "xmalloc");
	assert_string_equal(json_text(report, "/findings/1/function"), "load_rows");
	assert_int_equal(json_number(report, "/findings/1/line"), 27);
	for (size_t i = 0; i < COUNT_OF(outputs); i++) {
		run_expecting(outputs[i].status, "heaptrace %s old.bin >out", outputs[i].command);
		run_expecting(0, "grep '%s' out", outputs[i].pattern);
	}
	assert_contains(record_edit("twice", "s/.. more rows ../free(last); free(last);/", "gcc"),
	                "allocated in load_rows (app.c:27)");
}

static void a_fixed_leak_makes_no_room_for_another(void **state)
{
	(void)state;
	make_baseline("gcc");
	record_edit("swapped", "s/last = malloc(20)/last = calloc(1, 20)/", "gcc");
	struct json_object *report = against_baseline(1, "swapped");

	assert_fails_only_on(report, 20, "new");
	assert_int_equal(json_length(report, "/fixed"), 1);
	assert_string_equal(json_text(report, "/fixed/0/function"), "load_settings");
}

static void baselines_survive_optimisation(void **state)
{
	(void)state;
	make_baseline("gcc -O0");
	record_edit("gcc", "", "gcc -O2");
	record_edit("clang", "", "clang -O2");
	assert_int_equal(json_length(against_baseline(0, "gcc"), "/fixed"), 0);
	against_baseline(0, "clang");
	run_expecting(0, "heaptrace diff gcc.bin old.bin");
}

static void cpp_fingerprints_survive_optimisation(void **state)
{
	(void)state;
	build_program("leaks_in_templates.cpp", "-O0");
	run_expecting(1, "heaptrace check --format=baseline:plain.json ./app");
	build_program("leaks_in_templates.cpp", "-O2");
	run_expecting(0, "heaptrace check --baseline=plain.json ./app");
}

static void diff_shows_findings_and_call_sites(void **state)
{
	(void)state;
	make_baseline("gcc");
	record_edit("new", "s/last = malloc(10)/last = calloc(7, 1)/; s/i < count/i <= count/",
	            "gcc");
	struct json_object *diff = json_from(1, "heaptrace diff --json old.bin new.bin");

	assert_int_equal(json_number(diff, "/new/0/bytes"), 7);
	assert_int_equal(json_number(diff, "/grown/0/bytes"), 60);
	assert_int_equal(json_number(diff, "/fixed/0/bytes"), 10);
	assert_int_equal(json_length(diff, "/sites"), 3);
	assert_string_equal(json_text(diff, "/sites/0/function"), "load_rows");
	assert_int_equal(json_number(diff, "/sites/0/allocations/change"), 1);
	assert_int_equal(json_number(diff, "/sites/0/peak_bytes/change"), 30);
	assert_contains(run_expecting(1, "heaptrace diff old.json new.bin").out,
	                "fixed leak: 10 bytes");
	run_expecting(0, "heaptrace diff old.bin old.json");
	assert_one_line(run_expecting(2, "heaptrace diff old.bin").err, "two files");
}

static void baselines_are_read_as_saved_or_refused(void **state)
{
	(void)state;
	make_baseline("gcc");
	run_expecting(0,
	              "{ printf '\\357\\273\\277'; sed 's/$/\\r/' baseline.json; } >windows.json;"
	              "heaptrace report --baseline=windows.json old.bin");
	run_expecting(
		0, "head -n 4 baseline.json >cut.json; sed s/leak/leek/ baseline.json >kind.json");
	assert_one_line(run_expecting(2, "heaptrace report --baseline=cut.json old.bin").err,
	                "cut.json:5: not valid JSON");
	assert_one_line(run_expecting(2, "heaptrace report --baseline=kind.json old.bin").err,
	                "\"kind\"");
	assert_one_line(run_expecting(2, "heaptrace report baseline.json").err, "--baseline");
}

static void it_survives_optimising_and_reformatting_and_hides_no_new_caller(void **state)
{
	(void)state;
	run_expecting(1, "cp $PROGRAMS/suites/deep_library.c app.c; gcc -g app.c -o app; "
	                 "heaptrace check --format=baseline:known.json ./app");
	run_expecting(1, "heaptrace check --baseline=known.json ./app new");
	run_expecting(0, "gcc -g -O2 app.c -o app; heaptrace check --baseline=known.json ./app");
	run_expecting(
		0, "sed -i 's/calloc(1, /calloc(\\n1, \\/* ; *\\/\\n/' app.c; gcc -g app.c -o app; "
		   "heaptrace check --baseline=known.json ./app");
	run_expecting(1, "sed -i 's/^24)/8 * 3)/' app.c; gcc -g app.c -o app; "
	                 "heaptrace check --baseline=known.json ./app");
	assert_one_line(run_expecting(0, "heaptrace check --baseline=known.json true").err,
	                "1 finding of the baseline fixed");
}

static void a_wrong_entry_is_named_by_line_and_cause(void **state)
{
	(void)state;
	build_program("old_leaks.c", "");
	run_expecting(1, "heaptrace check --format=baseline:known.json ./app");
	assert_one_line(
		run_expecting(
			2,
			"sed -i '5s/\"leak\"/\"leek\"/' known.json; heaptrace check --baseline=known.json true")
			.err,
		"known.json:5: bad baseline entry: expected \"kind\" to be a kind of finding");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(it_survives_optimising_and_reformatting_and_hides_no_new_caller),
		scratch_test(a_wrong_entry_is_named_by_line_and_cause),
		scratch_test(an_unrelated_edit_passes_and_a_new_leak_fails),
		scratch_test(every_format_names_the_caller_of_a_wrapper),
		scratch_test(a_fixed_leak_makes_no_room_for_another),
		scratch_test(baselines_survive_optimisation),
		scratch_test(cpp_fingerprints_survive_optimisation),
		scratch_test(diff_shows_findings_and_call_sites),
		scratch_test(baselines_are_read_as_saved_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
