#include "cli/output_name.h"

#include "host/util/memory.h"

#include <sys/utsname.h>
#include <unistd.h>

/* The value of the escape at `*at`, just past its percent sign. Moves past the escape. */
static char *escape_value(const struct command *command, const char *pattern, const char **at)
{
	char letter = *(*at)++;
	const char *end = letter == 'q' && **at == '{' ? strchr(*at, '}') : NULL;
	struct utsname machine;

	if (letter == '%')
		return xstrdup("%");
	if (letter == 'p')
		return xasprintf("%d", getpid());
	if (letter == 'h' && uname(&machine) == 0)
		return xstrdup(machine.nodename);
	if (!end)
		cli_usage_error(command, "in '%s', expected %%p, %%h, %%q{VAR} or %%%%", pattern);
	char *variable = xstrndup(*at + 1, (size_t)(end - *at - 1));
	const char *value = getenv(variable);

	/* Left empty, it would give every job the same name. */
	if (!value)
		cli_usage_error(command, "'%s' needs the variable %s, which is not set", pattern,
		                variable);
	free(variable);
	*at = end + 1;
	return xstrdup(value);
}

char *expand_output_name(const struct command *command, const char *pattern)
{
	char *name = xstrdup("");

	for (const char *at = pattern; *at;) {
		size_t literal = strcspn(at, "%");

		at += literal ? literal : 1;
		char *piece = literal ? xstrndup(at - literal, literal)
		                      : escape_value(command, pattern, &at);

		name = reconcat(name, name, piece, NULL);
		free(piece);
	}
	return name;
}
