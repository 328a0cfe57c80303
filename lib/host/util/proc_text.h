/* Reads what /proc says of another process. */
#pragma once

#include "shared/base/compiler.h"

#include <stdint.h>
#include <sys/types.h>

/* The text of the file with that path, or an empty one. The caller frees it. */
PRINTF_LIKE(1) char *proc_text(const char *format, ...);

/* What follows "NAME:" and blanks, in the text of a status file; empty if there is no such line. */
const char *proc_status_field(const char *status, const char *name);
/* The decimal number in that line of /proc/PID/status, or 0. */
uint64_t proc_status_number(pid_t pid, const char *name);
