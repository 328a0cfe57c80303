/* Test programs mark with a comment the lines that findings must name. */
#pragma once

#include "shell.h"

/* The innermost line of a test program in the stack at that JSON Pointer must bear the mark. */
void assert_names_line(struct json_object *finding, const char *stack, const char *mark);
