/*
 * Loads a small C library for the runtime's own use. dlopen would show it to the program, in the
 * list of modules and among the symbols, and the program may have another version of its own.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

/*
 * Maps and relocates the file, and fills in enough of `library` for dynamic_find(). No constructor
 * is run, and of the C library it gets only the memory functions. False if it cannot be loaded.
 */
bool private_library_load(const char *path, struct link_map *library);
