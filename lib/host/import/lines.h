/* The lines of a file or a pipe, which may be packed with gzip, zstd or zip. */
#pragma once

#include "host/util/failure.h"

#include <stddef.h>

enum {
	LINE_MAX_SIZE = 64 << 20
};

enum line_status {
	LINE_WHOLE,
	LINE_UNFINISHED, /* the last one, without its newline */
	LINE_END,
	LINE_CUT, /* the end, in the middle of compressed data */
	LINE_FAILED
};

struct lines;

struct lines *lines_open(int fd);
void lines_close(struct lines *lines);
/* `*line` has no blanks at either end. The caller may change it; it lasts until the next call. */
enum line_status lines_next(struct lines *lines, char **line, struct failure *failure);
