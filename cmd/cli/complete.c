#include "cli/complete.h"

#include "host/util/memory.h"
#include "host/util/text.h"

#include <stdio.h>

static char **typed; /* the words after the command's name */

static bool names(const char *word, const struct option_spec *option)
{
	if (!starts_with(word, "--"))
		return word[0] == '-' && option->letter && word[1] == option->letter;
	size_t length = strcspn(word + 2, "=");

	return strncmp(word + 2, option->name, length) == 0 && !option->name[length];
}

/* NULL unless the word names an option that takes a value. */
static const struct option_spec *option_with_value(const struct cli_options *options,
                                                   const char *word)
{
	for (size_t i = 0; i < options->count; i++)
		if (options->items[i].spec->value && names(word, options->items[i].spec))
			return options->items[i].spec;
	return NULL;
}

static void offer_options(const struct cli_options *options)
{
	puts("words 0");
	for (size_t i = 0; i < options->count; i++) {
		const struct option_spec *option = options->items[i].spec;
		char *help = cli_help_of(option);

		printf("--%s%s\t%s\n", option->name, option->value ? "=" : "", help);
		free(help);
	}
}

/* The value begins at `start` in the word. */
static void offer_values(const struct option_spec *option, const char *word, size_t start)
{
	enum option_completion completion = option->completion;
	const char *colon = strchr(word + start, ':');
	const char *comma = strrchr(word + start, ',');

	if (completion == COMPLETE_FILE || completion == COMPLETE_FOLDER) {
		printf("%s %zu\n", completion == COMPLETE_FILE ? "files" : "folders", start);
	} else if (completion == COMPLETE_CHOICE_AND_FILE && colon) {
		printf("files %td\n", colon + 1 - word);
	} else {
		printf("words %zu\n", completion == COMPLETE_CHOICE_LIST && comma
		                              ? (size_t)(comma + 1 - word)
		                              : start);
		for (size_t i = 0; option->choice && option->choice(i); i++)
			printf("%s\t\n", option->choice(i));
	}
}

static bool has_value_in(const char *word)
{
	return word[1] == '-' ? strchr(word, '=') != NULL : word[2] != '\0';
}

static void offer_operands(const struct command *command, int first)
{
	if (command->runs_program)
		printf("program %d\n", first);
	else
		puts(command->takes_pid ? "pids 0" : "files 0");
}

static void offer_for_command(const struct command *command, const struct cli_options *options)
{
	int last = countargv(typed) - 1;

	for (int i = 0; i < last; i++) {
		const struct option_spec *option = option_with_value(options, typed[i]);
		bool ends_options = strcmp(typed[i], "--") == 0;

		if (ends_options || (command->runs_program && typed[i][0] != '-')) {
			offer_operands(command, i + ends_options);
			return;
		}
		if (option && !has_value_in(typed[i]) && ++i == last) {
			offer_values(option, typed[last], 0);
			return;
		}
	}
	const char *word = typed[last];
	const struct option_spec *option = option_with_value(options, word);

	if (option && has_value_in(word))
		offer_values(option, word, word[1] == '-' ? strcspn(word, "=") + 1 : 2);
	else if (*word == '-')
		offer_options(options);
	else
		offer_operands(command, last);
}

void complete(const struct command *const commands[], size_t command_count, char **words)
{
	if (countargv(words) > 1) {
		typed = words + 1;
		cli_inspect = offer_for_command;
		for (size_t i = 0; i < command_count; i++)
			if (strcmp(*words, commands[i]->name) == 0)
				commands[i]->run(commands[i], 1, (char *[]){ *words, NULL });
		return;
	}
	puts("words 0");
	if (*words && **words == '-') {
		puts("--help\tlist the commands\n--version\tshow the version");
		return;
	}
	for (size_t i = 0; i < command_count; i++)
		printf("%s\t%s\n", commands[i]->name, commands[i]->summary);
}
