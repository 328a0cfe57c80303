#include "host/util/text.h"

#include "host/util/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The length of the character at `text`, or 0. mbrtowc would depend on the locale. */
static size_t decode(const unsigned char *text, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = (size_t)__builtin_clz(~((uint32_t)text[0] << 24));

	*code = text[0] & (0xFFU >> (length + 1));
	if (length == 0)
		return 1;
	if (length == 1 || length > 4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xC0) != 0x80)
			return 0;
		*code = *code << 6 | (text[i] & 0x3F);
	}
	bool surrogate = *code >= 0xD800 && *code <= 0xDFFF;

	return *code < smallest[length] || *code > 0x10FFFF || surrogate ? 0 : length;
}

static bool steers_terminal(uint32_t code)
{
	bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);

	return code < 0x20 || (code >= 0x7F && code < 0xA0) || reorders;
}

enum escape {
	ESCAPE_NOTHING,
	ESCAPE_BYTES,
	ESCAPE_UNICODE,
	ESCAPE_WILDCARD
};

static char *clean(const char *bytes, enum escape escape)
{
	char *result = xmalloc(sizeof "\\u0000" * strlen(bytes) + 1);
	char *out = result;

	for (const unsigned char *at = (const unsigned char *)bytes; *at;) {
		uint32_t code = 0;
		size_t length = decode(at, &code);
		bool is_kept = escape == ESCAPE_NOTHING || !steers_terminal(code) ||
		               (escape == ESCAPE_UNICODE && code < ' ');

		if (length && is_kept) {
			out = mempcpy(out, at, length);
		} else if (escape == ESCAPE_BYTES) {
			out += sprintf(out, "\\x%02x", *at);
			length = 1;
		} else if (escape == ESCAPE_WILDCARD) {
			*out++ = '*';
		} else {
			out += length ? sprintf(out, "\\u%04x", code) : sprintf(out, "\uFFFD");
		}
		at += length ? length : 1;
	}
	*out = '\0';
	return result;
}

char *text_as_utf8(const char *bytes)
{
	return clean(bytes, ESCAPE_NOTHING);
}

char *text_for_terminal(const char *bytes)
{
	return clean(bytes, ESCAPE_BYTES);
}

char *text_with_unicode_escapes(const char *bytes)
{
	return clean(bytes, ESCAPE_UNICODE);
}

char *text_as_pattern(const char *bytes)
{
	return clean(bytes, ESCAPE_WILDCARD);
}

char *text_list(const char *(*word_at)(size_t index), const char *conjunction)
{
	char *list = xstrdup(word_at(0));

	for (size_t i = 1; word_at(i); i++)
		list = word_at(i + 1)
		               ? reconcat(list, list, ", ", word_at(i), NULL)
		               : reconcat(list, list, " ", conjunction, " ", word_at(i), NULL);
	return list;
}
