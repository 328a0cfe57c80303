/* Reports are UTF-8 whatever the locale, which in most programs is "C" and knows only ASCII. */
#pragma once

#include <wchar.h>

/* Both cut the text where `size` elements are full, and put U+FFFD for what is no character. */
void utf8_from_wide(char *out, size_t size, const wchar_t *text);
void utf8_to_wide(wchar_t *out, size_t size, const char *text);
