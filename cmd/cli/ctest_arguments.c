#include "cli/ctest_arguments.h"

#include "host/util/memory.h"
#include "host/util/text.h"
#include "shared/base/compiler.h"

#include <fnmatch.h>

#define LOG_OPTION "--log-file="

/* What CTest passes when the project sets no options of its own. */
static bool is_valgrind_default(const char *argument)
{
	return fnmatch("@(-q|--tool=memcheck|--leak-check=*|--show-reachable=*|--num-callers=*)",
	               argument, FNM_EXTMATCH) == 0;
}

/* A percent sign in the build folder's name is not one of our escapes. */
static char *format_option(const char *path)
{
	static const char prefix[] = "--format=ctest:";
	char *option = xcalloc(sizeof prefix + 2 * strlen(path), 1);

	for (char *out = stpcpy(option, prefix); *path; path++) {
		if (*path == '%')
			*out++ = '%';
		*out++ = *path;
	}
	return option;
}

char **ctest_arguments(char *const *arguments)
{
	if (!starts_with(*arguments, LOG_OPTION))
		return NULL;
	char **words = xcalloc((size_t)countargv(arguments) + 2, sizeof *words);
	size_t count = 0;
	bool is_option = true;

	words[count++] = xstrdup("check");
	words[count++] = format_option(*arguments + strlen(LOG_OPTION));
	while (*++arguments) {
		is_option &= **arguments == '-' && strcmp(*arguments, "--") != 0;
		if (!is_option || !is_valgrind_default(*arguments))
			words[count++] = xstrdup(*arguments);
	}
	return words;
}
