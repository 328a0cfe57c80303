#include "host/util/shell_words.h"

#include "host/util/memory.h"
#include "host/util/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>

static bool needs_no_quotes(const char *word)
{
	for (const char *at = word; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("_-+=./:,@%", *at))
			return false;
	return *word;
}

static char *append_quoted(char *out, const char *word)
{
	char *shown = text_for_terminal(word);
	bool printable = strcmp(shown, word) == 0;

	free(shown);
	out = stpcpy(out, printable ? "'" : "$'");
	for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
		if (printable && *at == '\'')
			out = stpcpy(out, "'\\''");
		else if (!printable && (!isprint(*at) || *at == '\'' || *at == '\\'))
			out += sprintf(out, "\\%03o", *at);
		else
			*out++ = (char)*at;
	}
	return stpcpy(out, "'");
}

char *shell_words(const char *const *words, size_t count)
{
	size_t size = 1;

	for (size_t i = 0; i < count; i++)
		size += 4 * strlen(words[i]) + sizeof " $''";
	char *line = xcalloc(size, 1);
	char *out = line;

	for (size_t i = 0; i < count; i++) {
		out = stpcpy(out, i ? " " : "");
		out = needs_no_quotes(words[i]) ? stpcpy(out, words[i])
		                                : append_quoted(out, words[i]);
	}
	return line;
}
