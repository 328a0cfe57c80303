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

void check_clean_twin(const char *command)
{
	assert_string_equal(output_of("heaptrace record %s", command), output_of("%s", command));
	run_expecting(0, "heaptrace report");
}

void check_twins(const char *command)
{
	check_clean_twin(command);
	run_expecting(0, "EXCESS=1 heaptrace record %s", command);
	run_expecting(1, "heaptrace report --json >report.json");
	run_expecting(0, "findings_match_marks.sh report.json \"$SOURCE\"");
}

void check_program(const char *source, const char *flags)
{
	build_twins("gcc", source, flags);
	check_twins("./app");
}
