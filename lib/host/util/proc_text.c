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

const char *proc_status_field(const char *status, const char *name)
{
	char *label = concat("\n", name, ":", NULL);
	const char *found = strstr(status, label);
	const char *value = found ? found + strlen(label) : "";

	free(label);
	return value + strspn(value, " \t");
}

uint64_t proc_status_number(pid_t pid, const char *name)
{
	char *status = proc_text("/proc/%d/status", pid);
	uint64_t number = strtoull(proc_status_field(status, name), NULL, 10);

	free(status);
	return number;
}
