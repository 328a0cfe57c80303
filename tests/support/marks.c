#include "marks.h"

#include <string.h>

void assert_names_line(struct json_object *finding, const char *stack, const char *mark)
{
	for (size_t i = 0; i < json_length(finding, stack); i++) {
		struct json_object *frame = json_object_array_get_idx(json_at(finding, stack), i);
		const char *file = json_object_get_string(json_at(frame, "/file"));

		if (file && strstr(file, "tests/programs/")) {
			assert_contains(
				run("sed -n %dp '%s'", (int)json_number(frame, "/line"), file).out,
				mark);
			return;
		}
	}
	fail_msg("no %s in %s", mark, json_object_to_json_string(finding));
}
