#include "findings.h"

#include "marks.h"

#include <stdio.h>
#include <string.h>

struct json_object *only_finding(const char *record, const char *kind)
{
	assert_contains(output_of("%s", record), "went on");
	struct outcome replayed = run("heaptrace replay --json");
	struct json_object *report = parse_json(replayed.out);

	if (replayed.status != 1 || json_length(report, "/findings") != 1 ||
	    strcmp(json_text(report, "/findings/0/kind"), kind) != 0 ||
	    !json_object_get_boolean(json_at(report, "/findings/0/noticed")))
		fail_msg("%s: expected one noticed %s, not %s", record, kind, replayed.out);
	return json_at(report, "/findings/0");
}

struct json_object *finding_of(const char *kind, const char *format, ...)
{
	char record[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(record, sizeof record, format, arguments);
	va_end(arguments);
	return only_finding(record, kind);
}

void assert_caught_in_the_act(struct json_object *finding)
{
	assert_null(json_at(finding, "/watch_command"));
	assert_names_line(finding, "/detected_stack", "culprit");
}

void build_with_old_kernel(const char *source)
{
	build_program("without_guard_regions.c", "");
	run_expecting(0, "mv app old_kernel");
	build_program(source, "");
}
