#include "host/util/source_file.h"

#include "host/util/text_file.h"

#include <ctype.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
	MAX_SOURCE_SIZE = 64 << 20
};

bool source_file_read(struct source_file *file, const char *path)
{
	struct failure ignored;
	struct stat status;

	*file = (struct source_file){ 0 };
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
		return false;
	file->text = text_file_read(path, MAX_SOURCE_SIZE, &ignored);
	if (!file->text)
		return false;
	file->size = strlen(file->text);
	file->crc32 = (uint32_t)crc32_z(0, (const Bytef *)file->text, file->size);
	array_push(&file->line_starts, 0);
	for (const char *end = file->text; (end = strchr(end, '\n')); end++)
		array_push(&file->line_starts, (uint32_t)(end + 1 - file->text));
	return true;
}

void source_file_free(struct source_file *file)
{
	free(file->text);
	array_free(&file->line_starts);
	array_free(&file->statements);
	*file = (struct source_file){ 0 };
}

const char *source_file_line(const struct source_file *file, uint32_t number)
{
	if (!number || number > file->line_starts.count)
		return NULL;
	return file->text + file->line_starts.items[number - 1];
}

uint32_t source_file_line_hash(const struct source_file *file, uint32_t number)
{
	const char *at = source_file_line(file, number);
	bool in_comment = false;
	uLong hash = 0;

	for (; at && *at && *at != '\n' && (in_comment || strncmp(at, "//", 2) != 0); at++) {
		if (strncmp(at, in_comment ? "*/" : "/*", 2) == 0) {
			in_comment = !in_comment;
			at++;
		} else if (!in_comment && !isspace((unsigned char)*at)) {
			size_t length = 1 + strcspn(at + 1, "/ \t\n\v\f\r");

			hash = crc32_z(hash, (const Bytef *)at, length);
			at += length - 1;
		}
	}
	return (uint32_t)hash;
}

uint32_t source_file_statement_hash(struct source_file *file, uint32_t line, uint32_t column)
{
	const char *start = source_file_line(file, line);

	if (!start)
		return 0;
	if (!file->statements.count)
		statements_find(&file->statements, file->text);
	size_t within =
		column && column <= strcspn(start, "\n") ? column - 1 : strspn(start, " \t{}");

	return statements_hash_at(&file->statements, (size_t)(start - file->text) + within);
}
