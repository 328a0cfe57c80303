#include "host/util/text_file.h"

#include "host/util/memory.h"

#include <errno.h>
#include <stdio.h>

enum {
	READ_SIZE = 1 << 16
};

/* Returns 0 or an errno. */
static int read_all(FILE *file, size_t limit, char **result)
{
	ARRAY(char) text = { 0 };
	int error = 0;

	do {
		array_reserve(&text, text.count + READ_SIZE + 1);
		char *end = text.items + text.count;
		size_t size = fread(end, 1, READ_SIZE, file);

		end[size] = '\0';
		text.count += size;
		if (ferror(file))
			error = errno;
		else if (strlen(end) < size)
			error = EILSEQ;
		else if (text.count > limit)
			error = EFBIG;
	} while (!error && !feof(file));
	*result = text.items;
	return error;
}

char *text_file_read(const char *path, size_t limit, struct failure *failure)
{
	static const char mark[] = "\uFEFF";
	FILE *file = fopen(path, "re");
	char *text = NULL;
	int error = file ? read_all(file, limit, &text) : errno;

	if (file)
		fclose(file);
	if (text && !error) {
		if (strncmp(text, mark, strlen(mark)) == 0)
			memmove(text, text + strlen(mark), strlen(text) - strlen(mark) + 1);
		return text;
	}
	if (error == EILSEQ)
		failure_set(failure, "%s is binary or UTF-16, not UTF-8 text", path);
	else if (error == EFBIG)
		failure_set(failure, "%s is larger than the limit of %zu MiB", path, limit >> 20);
	else
		failure_set(failure, "cannot read %s: %s", path, strerror(error));
	free(text);
	errno = error;
	return NULL;
}
