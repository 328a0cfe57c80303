#include "shared/base/secret_name.h"

#include "shared/base/compiler.h"

#include <string.h>

/* Not ctype.h: the runtime gets here before the C library has set up its locale. */
static bool is_lower(char character)
{
	return character >= 'a' && character <= 'z';
}

static bool is_upper(char character)
{
	return character >= 'A' && character <= 'Z';
}

static bool ends_with(const char *word, size_t length, const char *lower_case)
{
	size_t count = strlen(lower_case);

	for (size_t i = 0; i < count; i++)
		if (length < count || (word[length - count + i] | ' ') != lower_case[i])
			return false;
	return true;
}

static bool word_is_secret(const char *word, size_t length, bool is_last)
{
	static const char *const endings[] = { "password",     "passwd",     "passphrase",
		                               "secret",       "secrets",    "token",
		                               "apikey",       "accesskey",  "secretkey",
		                               "privatekey",   "credential", "credentials",
		                               "authorization" };
	/* These also begin harmless names, such as SSH_AUTH_SOCK. */
	static const char *const last_words[] = { "pass", "pwd", "auth" };

	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (ends_with(word, length, endings[i]))
			return true;
	for (size_t i = 0; is_last && i < COUNT_OF(last_words); i++)
		if (length == strlen(last_words[i]) && ends_with(word, length, last_words[i]))
			return true;
	return length == strlen("key") && ends_with(word, length, "key");
}

bool name_is_secret(const char *name, size_t length)
{
	/* The shell's working folder. */
	if (length == strlen("PWD") && memcmp(name, "PWD", length) == 0)
		return false;
	for (size_t start = 0; start < length;) {
		size_t end = start;

		while (end < length && is_upper(name[end]))
			end++;
		while (end < length && is_lower(name[end]))
			end++;
		if (end > start && word_is_secret(name + start, end - start, end == length))
			return true;
		start = end > start ? end : start + 1;
	}
	return false;
}

const char *secret_in_variable(const char *variable)
{
	const char *equals = strchr(variable, '=');

	return equals && name_is_secret(variable, (size_t)(equals - variable)) ? equals + 1 : NULL;
}
