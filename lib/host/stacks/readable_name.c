#include "host/stacks/readable_name.h"

#include "host/util/memory.h"
#include "host/util/text.h"
#include "shared/base/compiler.h"

enum {
	LONGEST_NAME = 90,
	DEEPEST_BRACKETS = 4
};

static void erase(char *start, const char *end)
{
	memmove(start, end, strlen(end) + 1);
}

/* Erases each occurrence of `text`, but for its first `kept` bytes. */
static void erase_all(char *name, const char *text, size_t kept)
{
	for (char *at = name; (at = strstr(at, text));)
		erase(at + kept, at + strlen(text));
}

/* Just past the bracket that closes the one at `open`; NULL if none does. */
static char *past_brackets(char *open)
{
	int depth = 0;

	for (char *at = open; *at; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (!depth)
			return at + 1;
	}
	return NULL;
}

/* From the right, since only a last argument can be left out. */
static void drop_default_arguments(char *name)
{
	static const char *const defaults[] = { ", std::allocator<", ", std::char_traits<",
		                                ", std::less<",      ", std::hash<",
		                                ", std::equal_to<",  ", std::default_delete<" };

	for (size_t at = strlen(name); at--;) {
		for (size_t i = 0; name[at] == ',' && i < COUNT_OF(defaults); i++) {
			if (!starts_with(name + at, defaults[i]))
				continue;
			char *inside = name + at + strlen(defaults[i]);
			char *end = past_brackets(inside - 1);

			if (end && end[*end == ' '] == '>' && !starts_with(inside, "void>"))
				erase(name + at, end + (*end == ' '));
		}
	}
}

/* std::basic_string<char> is std::string, and likewise for views and streams. */
static void use_char_typedefs(char *name)
{
	for (char *at = name; (at = strstr(at, "std::basic_"));) {
		at += strlen("std::");
		char *end = at + strspn(at, "abcdefghijklmnopqrstuvwxyz_");

		if (starts_with(end, "<char>")) {
			erase(end, end + strlen("<char>"));
			erase(at, at + strlen("basic_"));
		}
	}
}

/* Replaces what the brackets at that depth hold by dots, from the left, until the name fits. */
static void collapse(char *name, int wanted_depth)
{
	int depth = 0;

	for (char *at = name; *at && strlen(name) > LONGEST_NAME; at++) {
		if (starts_with(at, "operator")) {
			at += strlen("operator");
			at += strspn(at, "<>=-") - 1;
			continue;
		}
		depth -= *at == '>' || *at == ')';
		if ((*at != '<' && *at != '(') || ++depth != wanted_depth)
			continue;
		char *end = past_brackets(at);

		if (end && (size_t)(end - at) > strlen("<...>"))
			erase(mempcpy(at + 1, "...", strlen("...")), end - 1);
	}
}

static void cut_middle(char *name)
{
	char *start = name + LONGEST_NAME / 4;
	char *end = name + strlen(name) - (LONGEST_NAME - LONGEST_NAME / 4 - strlen("..."));

	while (start > name && (*start & 0xC0) == 0x80)
		start--;
	while ((*end & 0xC0) == 0x80)
		end++;
	erase(mempcpy(start, "...", strlen("...")), end);
}

char *readable_name(const char *function)
{
	char *name = xstrdup(function);

	erase_all(name, "std::__cxx11::", strlen("std::"));
	erase_all(name, "std::__1::", strlen("std::"));
	erase_all(name, "[abi:cxx11]", 0);
	drop_default_arguments(name);
	for (char *at = name; (at = strstr(at, "> >"));)
		erase(at + 1, at + 2);
	use_char_typedefs(name);
	for (int depth = DEEPEST_BRACKETS; depth; depth--)
		collapse(name, depth);
	if (strlen(name) > LONGEST_NAME)
		cut_middle(name);
	return name;
}
