/* Reads a text file whole. */
#pragma once

#include "host/util/failure.h"

#include <stddef.h>

/*
 * The text of a file or pipe, without a byte order mark, for the caller to free. NULL, with a
 * message that names the path, if it cannot be read, is longer than `limit` or holds a NUL (then
 * errno is EILSEQ).
 */
char *text_file_read(const char *path, size_t limit, struct failure *failure);
