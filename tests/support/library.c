#include "library.h"

void expect_all(const struct expectation *rows, size_t count)
{
	for (const struct expectation *row = rows; row < rows + count; row++) {
		struct outcome outcome =
			run_expecting(row->status, row->said[0] ? "%s 2>&1" : "%s", row->command);

		if (!row->said[0])
			assert_string_equal(outcome.err, "");
		for (size_t i = 0; i < COUNT_OF(row->said) && row->said[i]; i++)
			assert_contains(outcome.out, row->said[i]);
	}
}

struct json_object *report_on(const char *arguments, int status)
{
	run_expecting(0, "heaptrace record %s", arguments);
	struct json_object *report = json_from(status, "heaptrace report --json");

	assert_int_equal(json_length(report, "/incomplete"), 0);
	return report;
}
