/* The report's formats, gates and outputs, and merging. */
#include "support/shell.h"

#include <string.h>

static void record_owners(void)
{
	run_expecting(0, "mkdir .git src && cp \"$PROGRAMS/two_lost_owners.c\" src/app.c && "
	                 "cc -g \"$PWD/src/app.c\" -o app && heaptrace record ./app");
}

static void the_text_leads_to_the_root_of_a_leak(void **state)
{
	(void)state;
	record_owners();
	const char *text = run_expecting(1, "heaptrace report").out;

	assert_ptr_equal(strstr(text, "FAIL: 340 bytes leaked in 4 blocks\n"), text);
	assert_contains(text, "#2 leak: 16 bytes in 1 block lost\n");
	assert_contains(text, "allocated by calloc\n      src/app.c:8 in make_cache\n"
	                      "           8 | cache = calloc(2, sizeof *cache);\n");
	assert_contains(run_expecting(1, "heaptrace report --all").out,
	                "#4 leak: 100 bytes in 1 block lost indirectly\n");
	assert_contains(text, "holds #4, 100 bytes from src/app.c:18 in fill\n");
	assert_null(strchr(text, '\033'));
	text = run_expecting(1, "sed -i s/2/4/ src/app.c; heaptrace report").out;
	assert_null(strstr(text, " | "));
}

static void gates_say_what_failed_and_by_how_much(void **state)
{
	static const struct {
		const char *options;
		int status;
		const char *says;
	} cases[] = {
		{ "--fail-on=none", 0, "PASS" },
		{ "--fail-on=errors", 0, "Not gated" },
		{ "--fail-on=overflow,leak", 1, "FAIL" },
		{ "--max-leak-bytes=340", 0, "--max-leak-bytes kept" },
		{ "--max-leak-bytes=0.25K", 1, "--max-leak-bytes exceeded by 84 bytes" },
		{ "--fail-on=none --max-peak=339", 1, "--max-peak exceeded by 1 byte" },
		{ "--fail-on=none --max-peak=1.5MiB --max-allocations=4", 0, "PASS" },
		{ "--fail-on=none --max-allocations=1", 1, "exceeded by 3 allocations" },
	};

	(void)state;
	record_owners();
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_contains(
			run_expecting(cases[i].status, "heaptrace report %s", cases[i].options).out,
			cases[i].says);
}

static void bad_input_gets_one_line(void **state)
{
	static const char *const cases[][2] = {
		{ "missing.bin", "No such file" },
		{ "src", "Is a directory" },
		{ "src/app.c", "not a trace" },
		{ "app", "not a trace" },
		{ "other.json", "not a heaptrace report" },
		{ "newer.json", "newer version" },
		{ "--fail-on=leek", "--fail-on" },
		{ "--max-peak=lots", "a size" },
		{ "--format=xml", "sarif" },
		{ "--json --format=sarif", "one place" },
		{ "-o trace.bin", "it is a trace" },
		{ "other.json -o ./other.json", "it is an input" },
		{ "--baseline=other.json -o other.json", "it is an input" },
		{ "-o no/out", "No such file" },
		{ "-o /dev/full", "No space" },
		{ "-o 'a%q{UNSET_NAME}'", "UNSET_NAME" },
		{ "-o a%", "%q{VAR}" },
	};

	(void)state;
	record_owners();
	write_file("other.json", "{\"schema\": 1, \"findings\": 3}");
	write_file("newer.json", "{\"schema\": 2}");
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_one_line(run_expecting(2, "heaptrace report %s", cases[i][0]).err,
		                cases[i][1]);
}

static void one_run_writes_several_formats(void **state)
{
	(void)state;
	record_owners();
	const char *annotations =
		run_expecting(
			1, "cd src; JOB=7 heaptrace report ../trace.bin --format=sarif "
			   "-o '../%%q{JOB}.sarif' --format=junit:../%%h.%%%%.xml --format=github")
			.out;
	struct json_object *sarif = json_at(json_from(0, "cat 7.sarif"), "/runs/0/results");

	assert_int_equal(json_length(sarif, ""), 4);
	assert_string_equal(
		json_text(sarif, "/1/locations/0/physicalLocation/artifactLocation/uri"),
		"src/app.c");
	assert_int_equal(json_number(sarif, "/1/locations/0/physicalLocation/region/startLine"), 8);
	assert_contains(annotations,
	                "::error file=src/app.c,line=8,title=heaptrace leak::16 bytes");
	assert_string_equal(
		output_of("xmllint --xpath 'count(//testcase/failure)' \"$(uname -n).%%.xml\""),
		"4\n");
	assert_string_equal(output_of("heaptrace report --fail-on=none --format=junit | "
	                              "xmllint --xpath 'count(//testcase)' -"),
	                    "1\n");
}

static void hostile_names_stay_text(void **state)
{
	(void)state;
	write_file("name", "a,b:%0A\n::error::<&\"'\033[2J\xff\xef\xbf\xbe.c");
	run_expecting(0, "cp \"$PROGRAMS/old_leaks.c\" \"$(cat name)\" && cc -g a,b* -o app && "
	                 "heaptrace record sh -c './app \"$0\"; :' \"$(cat name)\"");
	run_expecting(1, "heaptrace report --format=junit:report.xml");
	run_expecting(0, "xmllint --noout report.xml");
	json_from(1, "heaptrace report --json");
	assert_contains(run_expecting(1, "heaptrace report --format=sarif").out,
	                "\"a%2Cb%3A%250A%0A%3A%3Aerror");
	assert_contains(run_expecting(1, "heaptrace report --format=github").out,
	                "file=a%2Cb%3A%250A%0A%3A%3Aerror");
	assert_string_equal(run_expecting(1, "heaptrace report --format=github | wc -l").out,
	                    "4\n");
	assert_null(strchr(run_expecting(1, "heaptrace report").out, '\033'));
}

static void merging_in_stages_equals_merging_at_once(void **state)
{
	(void)state;
	record_owners();
	run_expecting(0, "record_four_traces.sh; echo leak:make_table >rules");
	const char *report = "heaptrace report --json --suppressions=rules";
	const char *at_once = run_expecting(1, "%s ?.bin", report).out;

	run_expecting(1, "%s 1.bin >a", report);
	run_expecting(1, "%s 2.bin 3.bin >b", report);
	run_expecting(1, "%s a b >c", report);
	assert_string_equal(run_expecting(1, "%s c 4.bin", report).out, at_once);
	struct json_object *merged = json_from(1, "heaptrace report --json 1.bin 2.bin");

	assert_int_equal(json_length(merged, "/findings"), 4);
	assert_int_equal(json_number(merged, "/findings/0/count"), 2);
	assert_int_equal(json_number(merged, "/summary/lost_bytes"), 680);
	assert_int_equal(json_number(merged, "/summary/peak_bytes"), 340);
}

static void a_hang_keeps_its_failed_allocation_in_every_format(void **state)
{
	static const char *const formats[] = { "text", "json", "sarif", "junit", "github" };

	(void)state;
	write_file(
		"sweep.json",
		"{ \"schema\": 1, \"incomplete\": [], \"summary\": {}, \"processes\": [],"
		"  \"findings\": [ { \"kind\": \"hang\", \"count\": 1, \"bytes\": 0,"
		"    \"description\": \"no end\", \"failed_allocation\": { \"request\": 9,"
		"      \"command\": \"again\", \"stack\": [ { \"function\": \"retry\" } ] } } ] }");
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		const char *out =
			run_expecting(1, "heaptrace report --format=%s sweep.json", formats[i]).out;

		assert_contains(out, "no end");
		assert_contains(out, "retry");
		assert_contains(out, "again");
	}
}

static void a_tree_and_a_ring_are_shown_from_their_roots(void **state)
{
	(void)state;
	build_program("loses_tree_and_ring.c", "");
	run_expecting(0, "heaptrace record ./app");
	const char *text = run_expecting(1, "heaptrace report").out;

	assert_contains(text, "its root holds 6 more lost blocks (96 bytes)\n"
	                      "      by request: 7 -> 6, 5; 6 -> 4, 3; 5 -> 2, 1\n");
	assert_contains(text, "its root holds 5 more lost blocks (47 bytes), and a ring of "
	                      "pointers leads back\n");
	const char *json = run_expecting(1, "heaptrace report --json").out;
	struct json_object *report = parse_json(json);

	assert_int_equal(json_number(report, "/findings/0/holds/root"), 7);
	assert_int_equal(json_number(report, "/findings/0/holds/rings"), 0);
	assert_int_equal(json_number(report, "/findings/1/holds/rings"), 1);
	assert_int_equal(json_length(report, "/findings/1/holds/links"), 6);
	assert_null(json_at(report, "/findings/2/holds"));
	write_file("report.json", json);
	assert_string_equal(run_expecting(1, "heaptrace report --json report.json").out, json);
	assert_contains(
		run_expecting(1, "heaptrace report --format=folded --by=leaked report.json").out,
		";main;lose_tree;join 112\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_text_leads_to_the_root_of_a_leak),
		scratch_test(gates_say_what_failed_and_by_how_much),
		scratch_test(bad_input_gets_one_line),
		scratch_test(one_run_writes_several_formats),
		scratch_test(hostile_names_stay_text),
		scratch_test(a_hang_keeps_its_failed_allocation_in_every_format),
		scratch_test(merging_in_stages_equals_merging_at_once),
		scratch_test(a_tree_and_a_ring_are_shown_from_their_roots),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
