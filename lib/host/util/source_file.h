/* A source file, as the recorder notes it and as a report quotes it. */
#pragma once

#include "host/util/memory.h"
#include "host/util/statements.h"

#include <stdbool.h>
#include <stdint.h>

struct source_file {
	char *text;
	uint64_t size;
	uint32_t crc32;
	ARRAY(uint32_t) line_starts;
	statement_list statements; /* empty until one is asked for */
};

/* False, with `file` zeroed, unless `path` is a regular text file of at most 64 MiB. */
bool source_file_read(struct source_file *file, const char *path);
void source_file_free(struct source_file *file);

/* The line, counted from 1, up to the next newline or NUL; NULL if there is no such line. */
const char *source_file_line(const struct source_file *file, uint32_t number);
/* A trace_location's line_hash: blanks and comments do not count. 0 if there is no such line. */
uint32_t source_file_line_hash(const struct source_file *file, uint32_t number);
/* The same for the whole statement at that place, however it is laid out. `column` may be 0. */
uint32_t source_file_statement_hash(struct source_file *file, uint32_t line, uint32_t column);
