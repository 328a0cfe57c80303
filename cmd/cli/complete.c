#include "cli/complete.h"

#include "host/util/memory.h"

#include <stdio.h>

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

struct found_option {
	const struct cli_option *option; /* or NULL */
	const struct cli_group *group;
};

/* Of the command whose options are being looked at. */
struct options {
	const struct cli_group *groups;
	size_t group_count;
};

static char **typed; /* after the command's name */

static bool begins_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static bool names(const char *word, const struct cli_option *option)
{
	if (!begins_with(word, "--"))
		return word[0] == '-' && option->letter && word[1] == option->letter;
	size_t length = strcspn(word + 2, "=");

	return strncmp(word + 2, option->name, length) == 0 && !option->name[length];
}

static struct found_option find_option(struct options options, const char *word)
{
	for (const struct cli_group *group = options.groups;
	     group < options.groups + options.group_count; group++)
		for (const struct cli_option *option = group->options; option->name; option++)
			if (names(word, option))
				return (struct found_option){ option, group };
	return (struct found_option){ 0 };
}

static void offer_options(struct options options)
{
	puts("words 0");
	for (size_t i = 0; i < options.group_count; i++) {
		for (const struct cli_option *option = options.groups[i].options; option->name;
		     option++) {
			char *word = concat("--", option->name, option->value ? "=" : "", NULL);

			if (find_option(options, word).option == option)
				printf("%s\t%s\n", word, option->help);
			free(word);
		}
	}
	puts("--help\tshow this help");
}

static const char *objection(struct found_option found, const char *value)
{
	return found.group->set(found.group->settings, found.option->name, value);
}

/* An option's values are those words of its help and of its error message that it accepts. */
static void offer_accepted_words(struct found_option found, const char *expected)
{
	char *text = concat(expected, " ", found.option->help, NULL);
	ARRAY(const char *) offered = { 0 };

	for (char *rest = text, *word; (word = strsep(&rest, " ,;:'()."));) {
		size_t seen = 0;

		while (seen < offered.count && strcmp(offered.items[seen], word) != 0)
			seen++;
		if (*word < 'a' || word[strspn(word, WORD_LETTERS)] || seen < offered.count ||
		    objection(found, word))
			continue;
		array_push(&offered, word);
		printf("%s\t\n", word);
	}
	array_free(&offered);
	free(text);
}

/* The value begins at `start` in the word. Its name in the help tells its shape. */
static void offer_values(struct found_option found, const char *word, size_t start)
{
	const char *shape = found.option->value;
	const char *colon = strstr(shape, ":FILE") ? strchr(word + start, ':') : NULL;
	const char *comma = strstr(shape, ",...") ? strrchr(word + start, ',') : NULL;
	const char *expected = objection(found, "?");

	if (colon) {
		printf("files %td\n", colon + 1 - word);
	} else if (expected) {
		printf("words %zu\n", comma ? (size_t)(comma + 1 - word) : start);
		offer_accepted_words(found, expected);
	} else {
		printf("%s %zu\n", strcmp(shape, "DIR") == 0 ? "folders" : "files", start);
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
		puts(strstr(command->usage, "PID") ? "pids 0" : "files 0");
}

static void offer_for_command(const struct command *command, const struct cli_group *groups,
                              size_t group_count)
{
	struct options options = { groups, group_count };
	int last = countargv(typed) - 1;

	for (int i = 0; i < last; i++) {
		struct found_option found = find_option(options, typed[i]);
		bool ends_options = strcmp(typed[i], "--") == 0;

		if (ends_options || (command->runs_program && typed[i][0] != '-')) {
			offer_operands(command, i + ends_options);
			return;
		}
		if (found.option && found.option->value && !has_value_in(typed[i]) && ++i == last) {
			offer_values(found, typed[last], 0);
			return;
		}
	}
	const char *word = typed[last];
	struct found_option found = find_option(options, word);

	if (found.option && found.option->value && has_value_in(word))
		offer_values(found, word, word[1] == '-' ? strcspn(word, "=") + 1 : 2);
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
