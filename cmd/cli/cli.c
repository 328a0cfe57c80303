#include "cli/cli.h"

#include "cli/progress.h"
#include "host/util/memory.h"
#include "host/util/shell_words.h"
#include "host/util/text.h"
#include "shared/base/vocabulary.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

enum {

	FIRST_LONG_CODE = 256,
	HELP_COLUMN = 26
};

/* The options in the form that getopt_long takes. */
struct getopt_tables {
	struct option longs[CLI_MAX_OPTIONS + 1];
	char letters[2 * CLI_MAX_OPTIONS + 3];
};

void (*cli_inspect)(const struct command *command, const struct cli_options *options);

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

const char *cli_set_flag(void *flag, const char *value)
{
	(void)value;
	*(bool *)flag = true;
	return NULL;
}

const char *cli_set_text(void *text, const char *value)
{
	*(const char **)text = value;
	return NULL;
}

const char *cli_set_seconds(void *target, const char *value)
{
	double *seconds = target;
	char *end;

	*seconds = strtod(value, &end);
	return !*end && *seconds > 0 ? NULL : "seconds, above 0";
}

const char *cli_expect_choice(const char *(*choice)(size_t index))
{
	static char *list;

	free(list);
	list = text_list(choice, "or");
	return list;
}

const char *cli_mode_choice(size_t index)
{
	return index == MODE_DEBUG || index == MODE_RELEASE ? mode_name((enum heap_mode)index)
	                                                    : NULL;
}

const char *cli_set_mode(void *mode, const char *value)
{
	for (size_t i = 0; cli_mode_choice(i); i++) {
		if (strcmp(value, cli_mode_choice(i)) == 0) {
			*(enum heap_mode *)mode = (enum heap_mode)i;
			return NULL;
		}
	}
	return cli_expect_choice(cli_mode_choice);
}

static bool has_option(const struct cli_options *options, const char *name)
{
	for (size_t i = 0; i < options->count; i++)
		if (strcmp(options->items[i].spec->name, name) == 0)
			return true;
	return false;
}

void cli_add(struct cli_options *options, const struct option_spec *table, void *settings)
{
	for (const struct option_spec *spec = table; spec->name; spec++) {
		if (!spec->help || has_option(options, spec->name))
			continue;
		if (options->count == CLI_MAX_OPTIONS)
			abort();
		options->items[options->count++] =
			(struct cli_option){ spec, settings, options->echo, NULL };
	}
}

char *cli_help_of(const struct option_spec *option)
{
	const char *mark = strstr(option->help, "{}");

	if (!mark)
		return xstrdup(option->help);
	return xasprintf("%.*s%s%s", (int)(mark - option->help), option->help,
	                 cli_expect_choice(option->choice), mark + strlen("{}"));
}

static _Noreturn void show_help(const struct command *command, const struct cli_options *options)
{
	printf("Usage: heaptrace %s %s\n%s.\n\nOptions:\n", command->name, command->usage,
	       command->summary);
	for (size_t i = 0; i < options->count; i++) {
		const struct option_spec *option = options->items[i].spec;
		char *help = cli_help_of(option);
		int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

		width += printf("--%s%s%s", option->name, option->value ? "=" : "",
		                option->value ? option->value : "");
		printf("%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", help);
		free(help);
	}
	printf("\nExamples:\n%s\nThe manual: man heaptrace-%s\n", command->examples, command->name);
	exit(EXIT_PASS);
}

static void fill_getopt_tables(struct getopt_tables *tables, const struct command *command,
                               const struct cli_options *options)
{
	char *letter = stpcpy(tables->letters, command->runs_program ? "+:" : ":");

	for (size_t i = 0; i < options->count; i++) {
		const struct option_spec *spec = options->items[i].spec;

		tables->longs[i] = (struct option){ spec->name, spec->value != NULL, NULL,
			                            FIRST_LONG_CODE + (int)i };
		if (spec->letter)
			letter += sprintf(letter, "%c%s", spec->letter, spec->value ? ":" : "");
	}
}

static struct cli_option *option_with_code(struct cli_options *options, int code)
{
	struct cli_option *option = options->items;

	if (code >= FIRST_LONG_CODE)
		return option + (code - FIRST_LONG_CODE);
	while (option->spec->letter != code)
		option++;
	return option;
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

static void echo_option(const struct cli_option *option, const char *value)
{
	char *word = concat("--", option->spec->name, value ? "=" : NULL, value, NULL);
	char *quoted = shell_words((const char *const *)&word, 1);

	*option->echo = reconcat(*option->echo, *option->echo, " ", quoted, NULL);
	free(quoted);
	free(word);
}

char **cli_parse(const struct command *command, struct cli_options *options, int argc, char **argv)
{
	static const struct option_spec help[] = {
		{ "help", NULL, "show this help", .letter = 'h' }, { 0 }
	};
	struct getopt_tables tables = { 0 };
	int code;

	cli_add(options, help, NULL);
	if (cli_inspect) {
		cli_inspect(command, options);
		exit(EXIT_PASS);
	}
	fill_getopt_tables(&tables, command, options);
	while ((code = getopt_long(argc, argv, tables.letters, tables.longs, NULL)) != -1) {
		if (code == '?' || code == ':')
			reject_option(command, code, argv[optind - 1]);
		struct cli_option *option = option_with_code(options, code);

		if (option->spec == help)
			show_help(command, options);
		const char *expected = option_set(option->spec, option->settings, optarg);

		if (expected)
			cli_usage_error(command, "--%s: expected %s, not '%s'", option->spec->name,
			                expected, optarg ? optarg : "");
		option->given = optarg;
		if (option->echo)
			echo_option(option, optarg);
	}
	return argv + optind;
}

const char *cli_value_of(const struct cli_options *options, const char *name)
{
	for (size_t i = 0; i < options->count; i++)
		if (strcmp(options->items[i].spec->name, name) == 0)
			return options->items[i].given;
	return NULL;
}
