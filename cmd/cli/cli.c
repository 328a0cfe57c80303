#include "cli/cli.h"

#include "cli/progress.h"
#include "host/util/memory.h"
#include "host/util/text.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

enum {
	MAX_OPTIONS = 64,
	FIRST_LONG_CODE = 256,
	HELP_COLUMN = 26
};

struct option_table {
	struct option longs[MAX_OPTIONS + 1];
	const struct cli_option *options[MAX_OPTIONS];
	const struct cli_group *groups[MAX_OPTIONS];
	char letters[2 * MAX_OPTIONS + 3];
	int count;
};

void (*cli_inspect)(const struct command *command, const struct cli_group *groups,
                    size_t group_count);

void cli_message(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *raw = xvasprintf(format, arguments);
	char *safe = text_for_terminal(raw);

	va_end(arguments);
	progress_clear();
	fprintf(stderr, "heaptrace: %s\n", safe);
	free(safe);
	free(raw);
}

void cli_usage_error(const struct command *command, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *problem = xvasprintf(format, arguments);

	va_end(arguments);
	cli_message("%s (see 'heaptrace %s --help')", problem, command->name);
	free(problem);
	exit(command->usage_status ? command->usage_status : EXIT_USAGE);
}

static void add_option(struct option_table *table, const struct cli_group *group,
                       const struct cli_option *option)
{
	for (int i = 0; i < table->count; i++)
		if (strcmp(table->options[i]->name, option->name) == 0)
			return;
	if (table->count == MAX_OPTIONS)
		abort();
	table->options[table->count] = option;
	table->groups[table->count] = group;
	table->longs[table->count] = (struct option){ option->name, option->value != NULL, NULL,
		                                      FIRST_LONG_CODE + table->count };
	table->count++;
	if (option->letter)
		sprintf(strchr(table->letters, '\0'), "%c%s", option->letter,
		        option->value ? ":" : "");
}

static _Noreturn void show_help(const struct command *command, const struct option_table *table)
{
	printf("Usage: heaptrace %s %s\n%s.\n\nOptions:\n", command->name, command->usage,
	       command->summary);
	for (int i = 0; i < table->count; i++) {
		const struct cli_option *option = table->options[i];
		int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

		width += printf("--%s%s%s", option->name, option->value ? "=" : "",
		                option->value ? option->value : "");
		printf("%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", option->help);
	}
	printf("\nExamples:\n%s\nThe manual: man heaptrace-%s\n", command->examples, command->name);
	exit(EXIT_PASS);
}

static int option_index(const struct option_table *table, int code)
{
	int index = 0;

	if (code >= FIRST_LONG_CODE)
		return code - FIRST_LONG_CODE;
	while (table->options[index]->letter != code)
		index++;
	return index;
}

static _Noreturn void reject_option(const struct command *command, int code, const char *word)
{
	if (code == ':')
		cli_usage_error(command, "option '%s' needs a value", word);
	if (optopt >= FIRST_LONG_CODE)
		cli_usage_error(command, "option '%s' takes no value", word);
	if (optopt)
		cli_usage_error(command, "unknown option '-%c'", optopt);
	cli_usage_error(command, "unknown option '%s'", word);
}

char **cli_parse(const struct command *command, const struct cli_group *groups, size_t group_count,
                 int argc, char **argv)
{
	static const struct cli_option help = { "help", 'h', NULL, "show this help" };
	struct option_table table = { 0 };
	int code;

	if (cli_inspect) {
		cli_inspect(command, groups, group_count);
		exit(EXIT_PASS);
	}
	sprintf(table.letters, "%s:", command->runs_program ? "+" : "");
	for (size_t i = 0; i < group_count; i++)
		for (const struct cli_option *option = groups[i].options; option->name; option++)
			add_option(&table, &groups[i], option);
	add_option(&table, NULL, &help);
	while ((code = getopt_long(argc, argv, table.letters, table.longs, NULL)) != -1) {
		if (code == '?' || code == ':')
			reject_option(command, code, argv[optind - 1]);
		int index = option_index(&table, code);
		const struct cli_group *group = table.groups[index];
		const char *name = table.options[index]->name;

		if (!group)
			show_help(command, &table);
		const char *expected = group->set(group->settings, name, optarg);

		if (expected)
			cli_usage_error(command, "--%s: expected %s, not '%s'", name, expected,
			                optarg ? optarg : "");
	}
	return argv + optind;
}
