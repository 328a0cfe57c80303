#include "host/symbols/symbol_table.h"

#include "host/symbols/compressed.h"

#include <limits.h>

static bool read_function(const struct symbol_table *table, size_t index, GElf_Sym *symbol)
{
	if (!gelf_getsym(table->data, (int)index, symbol) || symbol->st_shndx == SHN_UNDEF)
		return false;
	int type = GELF_ST_TYPE(symbol->st_info);

	/* Assembly code often gives a size and no type. */
	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
}

static const char *name_of(const struct symbol_table *table, const GElf_Sym *symbol)
{
	const char *name = elf_strptr(table->elf, table->names_section, symbol->st_name);

	return name && *name ? name : NULL;
}

static struct symbol_table read_section(const struct elf_file *file)
{
	struct symbol_table table = { .elf = file->elf };
	Elf_Scn *section = elf_file_section(file, SHT_SYMTAB);
	GElf_Shdr header;

	if (!section)
		section = elf_file_section(file, SHT_DYNSYM);
	if (!gelf_getshdr(section, &header))
		return table;
	table.names_section = header.sh_link;
	table.data = elf_getdata(section, NULL);
	if (table.data && table.data->d_size < INT_MAX)
		table.count = table.data->d_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
	return table;
}

struct symbol_table symbol_table_read(const struct elf_file *file)
{
	struct symbol_table table = read_section(file);

	table.rest_file = elf_file_section(file, SHT_SYMTAB) ? NULL : compressed_symbols(file);
	if (table.rest_file) {
		table.rest = xmalloc(sizeof *table.rest);
		*table.rest = read_section(table.rest_file);
	}
	return table;
}

void symbol_table_free(struct symbol_table *table)
{
	if (table->rest)
		symbol_table_free(table->rest);
	free(table->rest);
	elf_file_close(table->rest_file);
	range_table_free(&table->functions);
}

static void index_functions(struct symbol_table *table)
{
	GElf_Sym symbol;

	array_reserve(&table->functions.ranges, table->count);
	for (size_t i = 0; i < table->count; i++)
		if (read_function(table, i, &symbol))
			range_table_add(&table->functions, symbol.st_value,
			                symbol.st_value + symbol.st_size, i);
}

/* Puts strdup before __strdup and __GI___strdup, and fopen before fopen64. */
static bool more_public(struct elf_symbol a, struct elf_symbol b)
{
	if (a.local != b.local)
		return b.local;
	if (strspn(a.name, "_") != strspn(b.name, "_"))
		return strspn(a.name, "_") < strspn(b.name, "_");
	if (strcspn(a.name, "@") != strcspn(b.name, "@"))
		return strcspn(a.name, "@") < strcspn(b.name, "@");
	return strcmp(a.name, b.name) < 0;
}

struct elf_symbol symbol_table_at(struct symbol_table *table, uint64_t address)
{
	struct elf_symbol best = { 0 };
	uint64_t best_size = 0;
	GElf_Sym symbol;

	if (!table->functions.ranges.capacity)
		index_functions(table);
	range_table_find(&table->functions, address);
	for (size_t i = 0; i < table->functions.found.count; i++) {
		if (!read_function(table, table->functions.found.items[i], &symbol))
			continue;
		struct elf_symbol next = { name_of(table, &symbol),
			                   GELF_ST_BIND(symbol.st_info) == STB_LOCAL };

		if (next.name && (!best.name || symbol.st_size < best_size ||
		                  (symbol.st_size == best_size && more_public(next, best)))) {
			best = next;
			best_size = symbol.st_size;
		}
	}
	return best.name || !table->rest ? best : symbol_table_at(table->rest, address);
}
