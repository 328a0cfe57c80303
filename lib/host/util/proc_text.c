#include "host/util/proc_text.h"

#include "host/util/memory.h"
#include "host/util/text_file.h"

#include <stdarg.h>

enum {
	MAX_PROC_TEXT = 256 << 20
};

char *proc_text(const char *format, ...)
{
	struct failure failure;
	va_list arguments;

	va_start(arguments, format);
	char *path = xvasprintf(format, arguments);
	char *text = text_file_read(path, MAX_PROC_TEXT, &failure);

	va_end(arguments);
	free(path);
	return text ? text : xstrdup("");
}
