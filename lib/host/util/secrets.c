#include "host/util/secrets.h"

#include "host/util/text.h"
#include "shared/base/secret_name.h"

#include <ctype.h>
#include <unistd.h>

#define MASK "***"
#define BLANKS " \t\r\n"
#define QUOTES "'\""

enum {
	MAX_VALUES = 1024,
	SHORTEST_VALUE = 4,
	/* A shorter value is masked only where it stands alone. */
	SHORTEST_EMBEDDED_VALUE = 8,
	/* Without a password, a URL's user name is a token if it is this long. */
	SHORTEST_TOKEN = 20
};

void secrets_add(struct secrets *secrets, const char *value)
{
	if (strlen(value) < SHORTEST_VALUE || strcasecmp(value, "true") == 0 ||
	    strcasecmp(value, "false") == 0 || secrets->values.count == MAX_VALUES)
		return;
	for (size_t i = 0; i < secrets->values.count; i++)
		if (strcmp(secrets->values.items[i], value) == 0)
			return;
	array_push(&secrets->values, xstrdup(value));
}

void secrets_add_environment(struct secrets *secrets)
{
	for (char **variable = environ; variable && *variable; variable++)
		if (secret_in_variable(*variable))
			secrets_add(secrets, secret_in_variable(*variable));
}

void secrets_free(struct secrets *secrets)
{
	for (size_t i = 0; i < secrets->values.count; i++)
		free(secrets->values.items[i]);
	array_free(&secrets->values);
}

/* Each rule marks bytes of the text; a run of marked bytes becomes one mask. */
struct marked_text {
	const char *text;
	bool *is_secret;
};

/* What an option's name says about its value. */
enum value_kind {
	VALUE_PLAIN,
	VALUE_SECRET,
	VALUE_USER /* "name:password" */
};

static void mark(struct marked_text *marked, const char *start, size_t length)
{
	memset(marked->is_secret + (start - marked->text), true, length);
}

static void mark_value(struct marked_text *marked, const char *value, size_t length,
                       enum value_kind kind)
{
	const char *colon = kind == VALUE_USER ? memchr(value, ':', length) : NULL;

	if (kind == VALUE_SECRET)
		mark(marked, value, length);
	else if (colon)
		mark(marked, colon + 1, length - (size_t)(colon + 1 - value));
}

static bool is_one_of(char character, const char *set)
{
	return character && strchr(set, character);
}

static void mark_known_values(struct marked_text *marked, const struct secrets *secrets)
{
	for (size_t i = 0; i < secrets->values.count; i++) {
		const char *value = secrets->values.items[i];
		size_t length = strlen(value);

		for (const char *at = marked->text; (at = strstr(at, value)); at += length)
			if (length >= SHORTEST_EMBEDDED_VALUE ||
			    (!isalnum((unsigned char)at[length]) &&
			     (at == marked->text || !isalnum((unsigned char)at[-1]))))
				mark(marked, at, length);
	}
}

static void mark_urls(struct marked_text *marked)
{
	for (const char *at = marked->text; (at = strstr(at, "://"));) {
		at += strlen("://");
		const char *host = memrchr(at, '@', strcspn(at, "/" BLANKS));
		size_t length = host ? (size_t)(host - at) : 0;
		bool is_token = length >= SHORTEST_TOKEN && !memchr(at, ':', length);

		mark_value(marked, at, length, is_token ? VALUE_SECRET : VALUE_USER);
	}
}

static size_t name_length(const char *name)
{
	size_t length = 0;

	while (isalnum((unsigned char)name[length]) || is_one_of(name[length], "-_."))
		length++;
	return length;
}

static enum value_kind kind_of_value(const char *name, size_t length)
{
	if (name_is_secret(name, length))
		return VALUE_SECRET;
	bool ends_in_user =
		length > strlen("-user") && starts_with(name + length - strlen("-user"), "-user");

	return *name == '-' && (ends_in_user || (length == 2 && name[1] == 'u')) ? VALUE_USER
	                                                                         : VALUE_PLAIN;
}

/* Past "=", ": ", "\":" or an option's blank; NULL if no value follows the name. */
static const char *value_after(const char *name, const char *end)
{
	if (*end == '=')
		return end + 1;
	if (starts_with(end, ": ") || starts_with(end, "\":"))
		return end + 2 + strspn(end + 2, BLANKS);
	const char *next = end + strspn(end, BLANKS);

	return *name == '-' && next > end && *next != '-' ? next : NULL;
}

/* Returns the value's end. One argument may be a whole script, so it ends as a shell's word does.
 */
static const char *mark_named_value(struct marked_text *marked, const char *name, const char *value,
                                    enum value_kind kind)
{
	size_t length;

	if (is_one_of(*value, QUOTES)) {
		length = (size_t)(strchrnul(value + 1, *value) - (value + 1));
		value++;
	} else if (name == marked->text) {
		length = strlen(value);
	} else if (is_one_of(name[-1], QUOTES)) {
		length = (size_t)(strchrnul(value, name[-1]) - value);
	} else {
		length = strcspn(value, is_one_of(name[-1], "?&") ? "&" QUOTES BLANKS : BLANKS);
	}
	mark_value(marked, value, length, kind);
	return kind == VALUE_SECRET ? value + length : value;
}

static void mark_named_values(struct marked_text *marked)
{
	for (const char *at = marked->text; *at;) {
		size_t length = name_length(at);
		enum value_kind kind = kind_of_value(at, length);
		const char *value = kind ? value_after(at, at + length) : NULL;

		if (value)
			at = mark_named_value(marked, at, value, kind);
		else
			at += length ? length : 1;
	}
}

/* `kind` is what the option before it says about the whole text. */
static char *mask(const struct secrets *secrets, const char *text, enum value_kind kind)
{
	size_t length = strlen(text);
	struct marked_text marked = { text, xcalloc(length + 1, sizeof(bool)) };
	char *masked = xmalloc(length * strlen(MASK) + 1);
	char *out = masked;

	mark_value(&marked, text, length, kind);
	mark_known_values(&marked, secrets);
	mark_urls(&marked);
	mark_named_values(&marked);
	for (size_t i = 0; i < length; i++) {
		if (!marked.is_secret[i])
			*out++ = text[i];
		else if (!i || !marked.is_secret[i - 1])
			out = stpcpy(out, MASK);
	}
	*out = '\0';
	free(marked.is_secret);
	return masked;
}

char **secrets_mask_command(const struct secrets *secrets, const char *const *words, size_t count)
{
	char **masked = xcalloc(count + 1, sizeof *masked);
	enum value_kind kind = VALUE_PLAIN;

	for (size_t i = 0; i < count; i++) {
		const char *word = words[i];
		bool is_bare_option = *word == '-' && !word[name_length(word)];

		/* --only and --skip must find the program's name, whatever a variable holds. */
		masked[i] = mask(i ? secrets : &(struct secrets){ 0 }, word,
		                 starts_with(word, "--") ? VALUE_PLAIN : kind);
		kind = is_bare_option ? kind_of_value(word, strlen(word)) : VALUE_PLAIN;
	}
	return masked;
}

char *secrets_mask_line(const struct secrets *secrets, const char *line)
{
	return mask(secrets, line, VALUE_PLAIN);
}
