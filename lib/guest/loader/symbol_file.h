/* The full symbol table in a module's file, for what the module does not export. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct symbol_file {
	const struct link_map *map;
	const char *bytes; /* NULL if the file cannot be read */
	size_t size;
	const ElfW(Sym) * symbols; /* none if it is stripped */
	size_t count;
	const char *names;
	size_t names_size;
};

/* Close it in any case. */
struct symbol_file symbol_file_open(const struct link_map *map);
void symbol_file_close(const struct symbol_file *file);
/* The program may be about to forbid opening files, on pain of death. */
void symbol_file_stop_opening(void);

const char *symbol_file_name(const struct symbol_file *file, size_t index);
/* Where the function or datum lies in memory, or NULL. */
void *symbol_file_find(const struct symbol_file *file, const char *name);
/* Whether the linker has noted an input file of that name. */
bool symbol_file_has_input(const struct symbol_file *file, const char *name);
