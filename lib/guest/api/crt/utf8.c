#include "guest/api/crt/utf8.h"

#include <stdint.h>

enum {
	REPLACEMENT = 0xFFFD,
	LAST_CHARACTER = 0x10FFFF,
	SURROGATES = 0xD800 >> 11,
	LONGEST_CHARACTER = 4
};

void utf8_from_wide(char *out, size_t size, const wchar_t *text)
{
	static const uint8_t leads[LONGEST_CHARACTER] = { 0, 0xC0, 0xE0, 0xF0 };

	for (const char *end = out + size; *text && end - out > LONGEST_CHARACTER; text++) {
		uint32_t code = (uint32_t)*text;

		if (code > LAST_CHARACTER || code >> 11 == SURROGATES)
			code = REPLACEMENT;
		int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

		*out++ = (char)(leads[following] | code >> 6 * following);
		while (following--)
			*out++ = (char)(0x80 | (code >> 6 * following & 0x3F));
	}
	*out = '\0';
}

void utf8_to_wide(wchar_t *out, size_t size, const char *text)
{
	const uint8_t *at = (const uint8_t *)text;

	for (; *at && size > 1; size--) {
		uint8_t lead = *at++;
		int following = (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
		uint32_t code = following ? lead & 0x3FU >> following : lead;

		for (; following && (*at & 0xC0) == 0x80; following--)
			code = code << 6 | (*at++ & 0x3F);
		*out++ = following || (lead & 0xC0) == 0x80 ? REPLACEMENT : (wchar_t)code;
	}
	*out = L'\0';
}
