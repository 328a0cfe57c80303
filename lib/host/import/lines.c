#include "host/import/lines.h"

#include "host/import/fields.h"
#include "host/import/unpack.h"
#include "host/util/memory.h"

enum {
	READ_SIZE = 128 << 10
};

struct lines {
	struct unpacker *unpacker;
	ARRAY(char) text;
	size_t start; /* of the next line */
	bool has_ended, has_nul, ended_in_return;
};

struct lines *lines_open(int fd)
{
	struct lines *lines = xcalloc(1, sizeof *lines);

	lines->unpacker = unpacker_open(fd);
	array_reserve(&lines->text, READ_SIZE + 1);
	return lines;
}

void lines_close(struct lines *lines)
{
	unpacker_close(lines->unpacker);
	array_free(&lines->text);
	free(lines);
}

/* CR becomes LF, and an LF after it a blank, so that all three line ends count as one. */
static void unify_line_ends(struct lines *lines, char *at, char *end)
{
	if (lines->ended_in_return && at < end && *at == '\n')
		*at = ' ';
	lines->ended_in_return = at < end && end[-1] == '\r';
	while ((at = memchr(at, '\r', (size_t)(end - at)))) {
		*at++ = '\n';
		if (at < end && *at == '\n')
			*at = ' ';
	}
}

static bool read_more(struct lines *lines, struct failure *failure)
{
	size_t kept = lines->text.count - lines->start;

	if (kept > LINE_MAX_SIZE)
		return failure_set(failure, "a line is longer than %d MiB", LINE_MAX_SIZE >> 20);
	if (lines->start)
		memmove(lines->text.items, lines->text.items + lines->start, kept);
	lines->start = 0;
	array_reserve(&lines->text, kept + READ_SIZE + 1);
	ssize_t size = unpacker_read(lines->unpacker, lines->text.items + kept, READ_SIZE, failure);

	if (size < 0)
		return false;
	lines->has_nul |= memchr(lines->text.items + kept, 0, (size_t)size) != NULL;
	unify_line_ends(lines, lines->text.items + kept, lines->text.items + kept + size);
	lines->has_ended = size == 0;
	lines->text.count = kept + (size_t)size;
	return true;
}

static char *trimmed(char *start, char *end)
{
	while (end > start && is_blank(end[-1]))
		end--;
	*end = '\0';
	if (unlikely(*start == '\xEF') && strncmp(start, "\uFEFF", 3) == 0)
		start += 3;
	return skip_blanks(start);
}

enum line_status lines_next(struct lines *lines, char **line, struct failure *failure)
{
	size_t searched = 0;
	char *end;

	while (!(end = memchr(lines->text.items + lines->start + searched, '\n',
	                      lines->text.count - lines->start - searched)) &&
	       !lines->has_ended) {
		searched = lines->text.count - lines->start;
		if (!read_more(lines, failure))
			return LINE_FAILED;
	}
	char *start = lines->text.items + lines->start;
	size_t length = end ? (size_t)(end - start) : lines->text.count - lines->start;

	if (!end && !length)
		return unpacker_was_cut(lines->unpacker) ? LINE_CUT : LINE_END;
	if (unlikely(lines->has_nul) && memchr(start, 0, length)) {
		failure_set(failure, "there is a NUL byte, so this is binary data or UTF-16, not "
		                     "UTF-8 text");
		return LINE_FAILED;
	}
	lines->start += length + (end != NULL);
	*line = trimmed(start, start + length);
	return end ? LINE_WHOLE : LINE_UNFINISHED;
}
