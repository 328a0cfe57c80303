/* The functions in an ELF file's symbol table. */
#pragma once

#include "host/symbols/elf_file.h"
#include "host/symbols/range_table.h"

struct symbol_table {
	Elf *elf;
	Elf_Data *data;
	size_t count, names_section;
	struct range_table functions;
	/* Beside a dynamic table: the other functions, from .gnu_debugdata. Or NULL. */
	struct elf_file *rest_file;
	struct symbol_table *rest;
};

struct elf_symbol {
	const char *name; /* as in the file, with any suffix; NULL if there is no symbol */
	bool local;
};

/* Reads the full table, or else the dynamic one and MiniDebugInfo. `file` must outlive the result.
 */
struct symbol_table symbol_table_read(const struct elf_file *file);
void symbol_table_free(struct symbol_table *table);

/* The function that holds `address`, under the most public of its names. */
struct elf_symbol symbol_table_at(struct symbol_table *table, uint64_t address);
