#include "host/report/sources.h"

#include "host/util/hash.h"

#include <ctype.h>

enum {
	TAB_WIDTH = 4
};

static bool read_if_unchanged(struct source_file *file, const char *path, const struct frame *frame)
{
	if (source_file_read(file, path) && file->size == frame->source_size &&
	    file->crc32 == frame->source_crc32)
		return true;
	source_file_free(file);
	return false;
}

static const struct source_file *source_of(struct sources *sources, const struct frame *frame)
{
	uint64_t *number = id_map_slot(&sources->index,
	                               hash_number(hash_text(0, frame->path), frame->source_crc32));

	if (!*number) {
		struct source_file file;

		/* The report may be made in another checkout of the same code. */
		if (!read_if_unchanged(&file, frame->path, frame))
			read_if_unchanged(&file, frame->file, frame);
		array_push(&sources->files, file);
		*number = sources->files.count;
	}
	return &sources->files.items[*number - 1];
}

char *source_line_at(struct sources *sources, const struct frame *frame, uint32_t number)
{
	if (!frame->source_size || !frame->file)
		return NULL;
	const char *line = source_file_line(source_of(sources, frame), number);

	if (!line)
		return NULL;
	size_t length = strcspn(line, "\n");

	while (length && isspace((unsigned char)line[length - 1]))
		length--;
	char *copy = xmalloc(length * TAB_WIDTH + 1);
	char *out = copy;

	for (size_t i = 0; i < length; i++)
		out = line[i] == '\t' ? mempcpy(out, "    ", TAB_WIDTH) : mempcpy(out, line + i, 1);
	*out = '\0';
	return copy;
}

char *source_line(struct sources *sources, const struct frame *frame)
{
	char *line = source_line_at(sources, frame, frame->line);
	const char *start = line ? line + strspn(line, " ") : NULL;

	return line ? memmove(line, start, strlen(start) + 1) : NULL;
}

void sources_free(struct sources *sources)
{
	for (size_t i = 0; i < sources->files.count; i++)
		source_file_free(&sources->files.items[i]);
	array_free(&sources->files);
	id_map_free(&sources->index);
}

char *source_path_within(const struct frame *frame, const char *folder)
{
	if (!frame->path || !folder)
		return NULL;
	char *path = lrealpath(frame->path);
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
	bool is_within = path && strncmp(path, folder, length) == 0 && path[length] == '/';
	char *relative = is_within ? xstrdup(path + length + 1) : NULL;

	free(path);
	return relative;
}
