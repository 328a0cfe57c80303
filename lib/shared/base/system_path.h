/* Tells the system's files from the user's, by path alone. Allocates nothing. */
#pragma once

#include <stdbool.h>

/* A program or library under /bin, /sbin, /lib* or /usr, but not /usr/local or /usr/src. */
bool path_is_system(const char *path);
/*
 * The user's code: all that is not the system's, and all under the run's working folder, unless
 * that is / or a system folder. The folder may be NULL or empty; a guest has it in the session.
 */
bool path_is_own(const char *path, const char *working_folder);
/* A source file of the system or of a compiler, such as a header with inline functions. */
bool path_is_system_source(const char *path);

/* These three look only at the file's name, wherever it lies. */
bool path_is_libc(const char *path);
bool path_is_loader(const char *path);
/* The C library, the dynamic loader or a C++ library. */
bool path_is_language_runtime(const char *path);
