/*
 * Loads a small C library for the runtime's own use. dlopen would show it to the program, in the
 * list of modules and among the symbols, and the program may have another version of its own.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Maps the file, and fills in enough of `library` for dynamic_find(). False if it cannot. */
bool private_library_map(const char *path, struct link_map *library);
/*
 * Once, before the first call into it. No constructor is run, and of the C library it gets only the
 * memory functions.
 */
void private_library_relocate(const struct link_map *library);
