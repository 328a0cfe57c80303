/*
 * Fetches debug files through elfutils' debuginfod-find, which keeps them in its cache. A request
 * tells the server what is being run, so DEBUGINFOD_URLS in the environment alone asks for none.
 */
#pragma once

#include <stdbool.h>

#define DEBUGINFOD_PROGRAM "debuginfod-find"

/* For the whole process, before any look-up. The text must last. False without the program. */
bool debuginfod_use(const char *urls);
bool debuginfod_is_used(void);
/* The path of the debug file, which the caller frees; or NULL. */
char *debuginfod_fetch(const char *build_id);
