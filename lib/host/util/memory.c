/*
 * These two take the place of libiberty's, which guess the length by reading the format
 * themselves: they do not know %zu, and then take the number for the next %s.
 */
#include "host/util/memory.h"

#include <stdio.h>

char *xvasprintf(const char *format, va_list arguments)
{
	char *text = NULL;

	if (vasprintf(&text, format, arguments) < 0)
		xmalloc_failed(strlen(format));
	return text;
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);

	va_end(arguments);
	return text;
}
