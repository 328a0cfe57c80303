/* No trace and no report gives a secret away, unless asked to. */
#include "host/util/secrets.h"
#include "support/shell.h"

#define ALL_FORMATS                                                                                \
	"--trace=t.bin --format={text:o.txt,github:o.gh,junit:o.xml,json:o.json,html:o.html,sarif:o.sarif}"

static void arguments_are_masked(void **state)
{
	static const char *const cases[][3] = {
		/* The argument before, an argument, and what is left of it. */
		{ "", "--password=a b", "--password=***" },
		{ "--api-key", "abc", "***" },
		{ "-authToken", "abc", "***" },
		{ "--token", "--verbose", "--verbose" },
		{ "-u", "admin:abc", "admin:***" },
		{ "-H", "Authorization: Bearer abc", "Authorization: ***" },
		{ "", "PGPASSWORD=abc", "PGPASSWORD=***" },
		{ "", "-Ddb.pass=abc", "-Ddb.pass=***" },
		{ "", "postgres://me:a@c@host/db", "postgres://me:***@host/db" },
		{ "", "https://0123456789abcdefghijk@host", "https://***@host" },
		{ "", "http://host/?access_token=abc&page=2",
		  "http://host/?access_token=***&page=2" },
		{ "-d", "{\"secret\": \"a b\", \"n\": 1}", "{\"secret\": \"***\", \"n\": 1}" },
		{ "-c", "./app --key 'a b' in.txt", "./app --key '***' in.txt" },
		{ "-c", "curl --user me:abc host", "curl --user me:*** host" },
		{ "", "-pknown-value", "-p***" },
		{ "", "4711", "***" },
		{ "", "147110", "147110" },
		{ "--keyboard", "us", "us" },
		{ "", "--max-tokens=9", "--max-tokens=9" },
		{ "", "PWD=/work", "PWD=/work" },
		{ "", "ssh://git@host:22/a@b", "ssh://git@host:22/a@b" },
	};
	struct secrets secrets = { 0 };

	(void)state;
	secrets_add(&secrets, "known-value");
	secrets_add(&secrets, "4711");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char **masked = secrets_mask_command(
			&secrets, (const char *[]){ "app", cases[i][0], cases[i][1] }, 3);

		assert_string_equal(masked[2], cases[i][2]);
		freeargv(masked);
	}
	secrets_free(&secrets);
}

static void no_file_holds_a_secret(void **state)
{
	(void)state;
	build_program("two_culprits.c", "");
	write_file("run.sh", "export SET_LATER_TOKEN=hush-three\n/bin/true hush-four\n"
	                     "./app write first \"$1\" \"$CI_SECRET\" $SET_LATER_TOKEN rows.csv\n");
	run_expecting(1, "CI_SECRET=hush-two heaptrace check --access=none " ALL_FORMATS
	                 " sh run.sh --password=hush-one");
	run_expecting(0, "heaptrace dump --keep-secrets --format=jsonl t.bin >o.dump");
	run_expecting(1, "grep hush o.*");
	run_expecting(0, "grep rows.csv o.json");
	run_expecting(1, "CI_SECRET=hush-two heaptrace check --keep-secrets " ALL_FORMATS
	                 " sh run.sh --password=hush-one");
	assert_string_equal(
		output_of("heaptrace dump t.bin | grep -o 'hush-[a-z]*' | sort -u | wc -l"), "4\n");
}

static void only_four_damaged_bytes_are_kept(void **state)
{
	(void)state;
	write_file("log.jsonl",
	           "{\"event\":\"error\",\"kind\":\"overflow\",\"bytes\":\"010203040506\"}\n");
	run_expecting(0, "heaptrace import log.jsonl");
	assert_string_equal(json_text(json_report(1), "/findings/0/damaged_bytes"), "01020304");
	assert_contains(output_of("heaptrace dump --keep-secrets --format=jsonl"), "\"01020304\"");
	run_expecting(0, "heaptrace import --keep-secrets log.jsonl");
	assert_string_equal(json_text(json_report(1), "/findings/0/damaged_bytes"), "010203040506");
}

static void older_traces_and_reports_are_masked_when_shown(void **state)
{
	static const char *const commands[] = { "dump secrets-v1.bin",
		                                "report --json secrets-v1.bin",
		                                "report --json older.json" };

	(void)state;
	run_expecting(0, "cp \"$SOURCE_DIR/tests/data/secrets-v1.bin\" .;"
	                 "heaptrace report --keep-secrets --fail-on=none --json secrets-v1.bin |"
	                 "jq 'del(.coverage, .processes[].accesses)' >older.json");
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		struct outcome masked = run("heaptrace %s", commands[i]);

		assert_contains(masked.out, "rows.csv");
		assert_null(strstr(masked.out, "hush"));
		assert_contains(run("heaptrace %s --keep-secrets", commands[i]).out, "hush-helper");
	}
}

static void a_sweep_s_commands_are_masked(void **state)
{
	(void)state;
	write_file(
		"app.c",
		"#include <stdlib.h>\nint main(void) { char *p = malloc(1); *p = 0; free(p); }\n");
	const char *report =
		run_expecting(1, "cc app.c -o app; heaptrace sweep --json ./app --token=hush").out;

	assert_contains(report, "--token=***");
	assert_null(strstr(report, "hush"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(arguments_are_masked),
		scratch_test(no_file_holds_a_secret),
		scratch_test(only_four_damaged_bytes_are_kept),
		scratch_test(older_traces_and_reports_are_masked_when_shown),
		scratch_test(a_sweep_s_commands_are_masked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
