/* Writes to standard error from inside the process. Allocates nothing, and keeps errno. */
#pragma once

#include "shared/base/compiler.h"
#include "shared/heap/heap.h"

/* One line, after "heaptrace: PROGRAM[PID]: ". */
PRINTF_LIKE(1) void print_line(const char *format, ...);
/* The innermost frames, the first of them after the label. */
void print_stack(const char *label, uint32_t stack);
void print_error(const struct heap_error *error);
void print_block(const char *kind, const struct heap_block *block);
