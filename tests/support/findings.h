/* For commands that record a program with exactly one error into trace.bin. */
#pragma once

#include "shell.h"

/* Before a command, hides the kernel's guard regions from it. */
#define OLD_KERNEL "./old_kernel "

/* The program must say that it went on, and debug replay must notice the error again. */
struct json_object *only_finding(const char *record, const char *kind);
PRINTF_LIKE(2) struct json_object *finding_of(const char *kind, const char *format, ...);
/* The finding must name the line that is marked "culprit". */
void assert_caught_in_the_act(struct json_object *finding);
/* Builds the source as ./app, and what OLD_KERNEL needs. */
void build_with_old_kernel(const char *source);
