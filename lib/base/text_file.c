#include "base/text_file.h"

#include "base/memory.h"

#include <errno.h>
#include <stdio.h>

enum {
	READ_SIZE = 1 << 16
};

static char *read_all(FILE *file, const char *path, size_t limit, struct failure *failure)
{
	ARRAY(char) text = { 0 };
	bool ok = true;

	do {
		array_reserve(&text, text.count + READ_SIZE + 1);
		char *end = text.items + text.count;
		size_t size = fread(end, 1, READ_SIZE, file);

		end[size] = '\0';
		text.count += size;
		if (ferror(file))
			ok = failure_set(failure, "cannot read %s: %s", path, strerror(errno));
		else if (strlen(end) < size)
			ok = failure_set(failure, "%s is binary or UTF-16, not UTF-8 text", path);
		else if (text.count > limit)
			ok = failure_set(failure, "%s is larger than the limit of %zu MiB", path,
			                 limit >> 20);
	} while (ok && !feof(file));
	if (!ok)
		array_free(&text);
	return text.items;
}

char *text_file_read(const char *path, size_t limit, struct failure *failure)
{
	static const char mark[] = "\uFEFF";
	FILE *file = fopen(path, "re");

	if (!file) {
		failure_set(failure, "cannot read %s: %s", path, strerror(errno));
		return NULL;
	}
	char *text = read_all(file, path, limit, failure);

	fclose(file);
	if (text && strncmp(text, mark, strlen(mark)) == 0)
		memmove(text, text + strlen(mark), strlen(text) - strlen(mark) + 1);
	return text;
}
