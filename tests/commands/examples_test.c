/* The traces in traces/ were written by earlier builds, and must go on opening whole. */
#include "support/shell.h"

/* The JSON reports beside them are those builds' too; the text is this build's. */
#define WITHOUT_NEW_KEYS                                                                              \
	"jq 'del(.coverage, .processes[].accesses, (.findings[] | .tests, .labels, .rerun_command), " \
	"((., .processes[]) | .summary | .peak_mapped_bytes, .peak_rss_bytes, .resident))'"

static const char *const examples[] = { "demo", "demo-release", "demo-v2", "workers",
	                                "workers-v2" };

static void examples_give_their_reports(void **state)
{
	(void)state;
	run_expecting(0, "cp \"$SOURCE_DIR\"/traces/* .");
	for (size_t i = 0; i < COUNT_OF(examples); i++) {
		assert_string_equal(run_expecting(1, "heaptrace report %s.bin", examples[i]).out,
		                    output_of("cat %s.txt", examples[i]));
		assert_string_equal(
			run_expecting(1, "heaptrace report --json %s.bin | " WITHOUT_NEW_KEYS,
		                      examples[i])
				.out,
			output_of(WITHOUT_NEW_KEYS " %s.json", examples[i]));
	}
}

static void examples_replay(void **state)
{
	struct json_object *report =
		json_from(1, "heaptrace replay --json \"$SOURCE_DIR/traces/workers.bin\"");

	(void)state;
	assert_string_equal(json_text(report, "/findings/0/kind"), "double-free");
	assert_true(json_object_get_boolean(json_at(report, "/findings/0/noticed")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(examples_give_their_reports),
		scratch_test(examples_replay),
	};

	return cmocka_run_group_tests_name("examples", tests, NULL, NULL);
}
