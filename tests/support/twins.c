#include "twins.h"

#include <stdio.h>
#include <stdlib.h>

void build_twins(const char *compiler, const char *source, const char *flags)
{
	char path[4096];

	snprintf(path, sizeof path, "%s/access/%s", getenv("PROGRAMS"), source);
	setenv("SOURCE", path, 1);
	run_expecting(0, "%s -g -w -D_GNU_SOURCE -fno-builtin -pthread \"$SOURCE\" %s -o app",
	              compiler, flags);
}

/* Ahead of a command; see warm_up() in excess.h. */
static const char *const ages[] = { "", "WARM=1" };

void check_clean_twin(const char *command)
{
	for (size_t i = 0; i < COUNT_OF(ages); i++) {
		assert_string_equal(output_of("%s heaptrace record %s", ages[i], command),
		                    output_of("%s", command));
		run_expecting(0, "heaptrace report");
	}
}

void check_twins(const char *command)
{
	check_clean_twin(command);
	for (size_t i = 0; i < COUNT_OF(ages); i++) {
		run_expecting(0, "%s EXCESS=1 heaptrace record %s", ages[i], command);
		run_expecting(1, "heaptrace report --json >report.json");
		run_expecting(0, "findings_match_marks.sh report.json \"$SOURCE\"");
	}
}

void check_program(const char *source, const char *flags)
{
	build_twins("gcc", source, flags);
	check_twins("./app");
}
