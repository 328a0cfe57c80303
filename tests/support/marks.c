#include "marks.h"

#include <string.h>

void assert_names_line_in(struct json_object *finding, const char *stack, const char *source,
                          const char *mark)
{
	for (size_t i = 0; i < json_length(finding, stack); i++) {
		struct json_object *frame = json_item(finding, stack, i);
		const char *file = json_object_get_string(json_at(frame, "/file"));

		if (!file || !strstr(file, "tests/programs/") ||
		    (source && strcmp(basename(file), source) != 0))
			continue;
		int line = (int)json_number(frame, "/line");
		const char *text = output_of("sed -n %dp '%s'", line, file);

		if (strstr(text, "WRAPPER */"))
			continue;
		if (!strstr(text, mark))
			fail_msg("%s names %s:%d, which lacks the mark '%s'", stack, file, line,
			         mark);
		return;
	}
	fail_msg("no %s in %s", mark, json_object_to_json_string(finding));
}

void assert_names_line(struct json_object *finding, const char *stack, const char *mark)
{
	assert_names_line_in(finding, stack, NULL, mark);
}
