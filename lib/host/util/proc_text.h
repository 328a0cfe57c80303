/* Reads what /proc says of another process. */
#pragma once

#include "shared/base/compiler.h"

/* The text of the file with that path, or an empty one. The caller frees it. */
PRINTF_LIKE(1) char *proc_text(const char *format, ...);
