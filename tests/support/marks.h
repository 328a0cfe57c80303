/* Test programs mark with a comment the lines that findings must name. */
#pragma once

#include "shell.h"

/*
 * The innermost line of a test program in the stack at that JSON Pointer must bear the mark.
 * Lines marked WRAPPER, in a program's own malloc or new, are passed over.
 */
void assert_names_line(struct json_object *finding, const char *stack, const char *mark);
/* The same for the innermost line in the file named `source`, which passes over shared headers. */
void assert_names_line_in(struct json_object *finding, const char *stack, const char *source,
                          const char *mark);
