#include "host/symbols/symbols.h"

#include "host/symbols/debug_info.h"
#include "host/symbols/debuginfod.h"
#include "host/symbols/names.h"
#include "host/symbols/symbol_table.h"
#include "host/symbols/variables.h"

#include <fcntl.h>

struct symbol_file {
	struct elf_file *module, *separate;
	bool want_lines, loaded;
	bool fetch_failed, has_told_problem;
	struct symbol_table table;
	struct debug_info *debug_info;
	struct name_cache names;
	struct variables *variables; /* NULL until one is asked for */
};

struct symbol_file *symbol_file_open(int fd, const char *path, bool want_lines)
{
	struct symbol_file file = { .module = elf_file_open(fd, path), .want_lines = want_lines };

	return file.module ? xmemdup(&file, sizeof file, sizeof file) : NULL;
}

void symbol_file_close(struct symbol_file *file)
{
	if (!file)
		return;
	name_cache_free(&file->names);
	variables_close(file->variables);
	debug_info_close(file->debug_info);
	symbol_table_free(&file->table);
	elf_file_close(file->separate);
	elf_file_close(file->module);
	free(file);
}

const char *symbol_file_build_id(const struct symbol_file *file)
{
	return file->module->build_id;
}

static void load(struct symbol_file *file)
{
	bool lacks_symbols = !elf_file_section(file->module, SHT_SYMTAB);
	bool lacks_lines = file->want_lines && !elf_file_has_dwarf(file->module);

	if (lacks_symbols || lacks_lines)
		file->separate = elf_file_find_debug(file->module);
	if (lacks_lines && !file->separate && debuginfod_is_used()) {
		file->separate = elf_file_fetch_debug(file->module);
		file->fetch_failed = !file->separate;
	}
	bool borrow_symbols =
		lacks_symbols && file->separate && elf_file_section(file->separate, SHT_SYMTAB);
	const struct elf_file *lines = lacks_lines ? file->separate : file->module;

	file->table = symbol_table_read(borrow_symbols ? file->separate : file->module);
	if (file->want_lines && lines)
		file->debug_info = debug_info_open(lines);
	file->loaded = true;
}

static bool load_if_unchanged(struct symbol_file *file)
{
	if (elf_file_changed(file->module) || (file->separate && elf_file_changed(file->separate)))
		return false;
	if (!file->loaded)
		load(file);
	return true;
}

const char *symbol_file_new_problem(struct symbol_file *file)
{
	const char *problem = file->debug_info ? debug_info_problem(file->debug_info) : NULL;

	if (file->fetch_failed)
		problem = "it has no debug information, and no debuginfod server gave that of this "
			  "build";
	if (file->has_told_problem)
		return NULL;
	file->has_told_problem = problem;
	return problem;
}

struct variable_part symbol_file_variable(struct symbol_file *file, struct variable_query query)
{
	if (!load_if_unchanged(file))
		return (struct variable_part){ .start = query.address, .end = query.address + 1 };
	if (!file->variables)
		file->variables = variables_open(
			&file->table, file->debug_info ? debug_info_dwarf(file->debug_info) : NULL);
	return variables_find(file->variables, query);
}

/*
 * DWARF's name is preferred, being the one that inlined copies bear. The symbol table knows better
 * where DWARF has an internal alias (__strdup), or only a bare name (-gline-tables-only).
 */
static void add_symbol(struct symbol_file *file, struct elf_symbol symbol,
                       struct symbol_location *place)
{
	char *plain = symbol_without_suffixes(symbol.name);

	place->is_clone = symbol.name[strlen(plain)] == '.';
	free(plain);
	if (place->symbol)
		return;
	const struct function_name *name = name_of_symbol(&file->names, symbol.name);

	if (!place->function || (!symbol.local && name->symbol) ||
	    (!name->symbol && *place->function == '_'))
		place->function = name->function;
	place->symbol = name->symbol;
}

size_t symbol_file_locate(struct symbol_file *file, uint64_t address,
                          struct symbol_location *locations, size_t room)
{
	if (!room || !load_if_unchanged(file))
		return 0;
	size_t count = file->debug_info
	                       ? debug_info_locate(file->debug_info, address, locations, room)
	                       : 0;

	if (count > room)
		return room;
	struct elf_symbol symbol = symbol_table_at(&file->table, address);

	if (!symbol.name)
		return count;
	if (!count)
		locations[count++] = (struct symbol_location){ 0 };
	add_symbol(file, symbol, &locations[count - 1]);
	return count;
}
