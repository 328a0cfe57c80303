#include "host/analysis/rerun.h"

#include "host/util/shell_words.h"
#include "host/util/text.h"

static const struct filter {
	const char *prefix;
	const char *escaped;  /* the characters of a name that need a backslash */
	const char *name_end; /* only the part of a name before one of these can be asked for */
	const char *replaced; /* a prefix of the arguments that would work against the filter */
	bool is_variable;
} filters[FRAMEWORK_COUNT] = {
	[FRAMEWORK_GOOGLETEST] = { "--gtest_filter=", "", "", "--gtest_", false },
	[FRAMEWORK_CATCH2] = { "", "\\,[]*~\"", "", "", false },
	[FRAMEWORK_DOCTEST] = { "--test-case=", "\\,", "", "--test-case=", false },
	[FRAMEWORK_CHECK] = { "CK_RUN_CASE=", "", ":", NULL, true },
};

static char *filter_word(const struct filter *filter, const char *name)
{
	char *word = xmalloc(strlen(filter->prefix) + 2 * strlen(name) + 1);
	char *out = stpcpy(word, filter->prefix);

	for (; *name && !strchr(filter->name_end, *name); name++) {
		/* A word that begins with a dash would be an option. */
		if (strchr(filter->escaped, *name) || (out == word && *name == '-'))
			*out++ = '\\';
		*out++ = *name;
	}
	*out = '\0';
	return word;
}

char *rerun_command(const struct trace_process *process, const struct trace_test *test)
{
	const struct filter *filter = test ? &filters[test->framework] : NULL;

	if (!filter || !filter->prefix || !process->command.count)
		return NULL;
	char *word = filter_word(filter, test->name);
	text_array words = { 0 };

	if (filter->is_variable) {
		array_push(&words, "env");
		array_push(&words, word);
	}
	array_push(&words, "heaptrace");
	array_push(&words, "check");
	array_push(&words, "--");
	for (size_t i = 0; i < process->command.count; i++)
		if (!i || !filter->replaced ||
		    !starts_with(process->command.items[i], filter->replaced))
			array_push(&words, process->command.items[i]);
	if (!filter->is_variable)
		array_push(&words, word);
	char *command = shell_words(words.items, words.count);

	array_free(&words);
	free(word);
	return command;
}
