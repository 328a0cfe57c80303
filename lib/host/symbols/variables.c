#include "host/symbols/variables.h"

#include "host/symbols/members.h"
#include "host/symbols/names.h"
#include "shared/base/compiler.h"

#include <dwarf.h>

/* Sets thread-local variables apart from the others, whose addresses they may have. */
#define THREAD_LOCAL_BASE ((uint64_t)1 << 62)

enum {
	DEEPEST_SCOPE = 64,
	URGENT_SEARCH_BYTES = 1 << 20
};

struct data_symbol {
	uint64_t start, end;
	const char *name;
};

struct variables {
	ARRAY(struct data_symbol) symbols; /* by address; they do not overlap */
	struct name_cache names;
	/* DWARF has no index of variables, so its units are read until the one sought is found. */
	Dwarf *dwarf; /* NULL once all have been */
	Dwarf_CU *last_unit;
	ARRAY(Dwarf_Die) entries;
	struct id_map entry_at; /* by address + 1: index */
};

/* Of the names for one address, environ comes before __environ. */
static int by_address(const void *left, const void *right)
{
	const struct data_symbol *a = left;
	const struct data_symbol *b = right;

	if (a->start != b->start)
		return ORDER(a->start, b->start);
	return a->end != b->end ? ORDER(b->end, a->end)
	                        : ORDER(strspn(a->name, "_"), strspn(b->name, "_"));
}

static void add_symbol(struct variables *variables, const struct symbol_table *table, size_t index)
{
	GElf_Sym symbol;

	if (!gelf_getsym(table->data, (int)index, &symbol) || symbol.st_shndx == SHN_UNDEF)
		return;
	int type = GELF_ST_TYPE(symbol.st_info);
	uint64_t start = symbol.st_value + (type == STT_TLS ? THREAD_LOCAL_BASE : 0);

	if ((type != STT_OBJECT && type != STT_TLS) || start + symbol.st_size <= start)
		return;
	const char *name = elf_strptr(table->elf, table->names_section, symbol.st_name);

	if (name && *name)
		array_push(&variables->symbols,
		           (struct data_symbol){ start, start + symbol.st_size, name });
}

struct variables *variables_open(const struct symbol_table *table, Dwarf *dwarf)
{
	struct variables *variables = xcalloc(1, sizeof *variables);
	size_t kept = 0;

	variables->dwarf = dwarf;
	array_reserve(&variables->symbols, 1);
	for (size_t i = 0; i < table->count; i++)
		add_symbol(variables, table, i);
	struct data_symbol *symbols = variables->symbols.items;

	qsort(symbols, variables->symbols.count, sizeof *symbols, by_address);
	for (size_t i = 0; i < variables->symbols.count; i++)
		if (!kept || symbols[i].start >= symbols[kept - 1].end)
			symbols[kept++] = symbols[i];
	variables->symbols.count = kept;
	return variables;
}

void variables_close(struct variables *variables)
{
	if (!variables)
		return;
	array_free(&variables->symbols);
	array_free(&variables->entries);
	id_map_free(&variables->entry_at);
	name_cache_free(&variables->names);
	free(variables);
}

static bool is_thread_local_operation(uint8_t operation)
{
	return operation == DW_OP_GNU_push_tls_address || operation == DW_OP_form_tls_address;
}

static bool is_indexed_operation(uint8_t operation)
{
	return operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index ||
	       operation == DW_OP_constx || operation == DW_OP_GNU_const_index;
}

/* False for a local variable. Those are many, so their expressions are not even parsed. */
static bool find_fixed_address(Dwarf_Die *variable, uint64_t *address)
{
	Dwarf_Attribute location;
	Dwarf_Block bytes;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_formblock(dwarf_attr(variable, DW_AT_location, &location), &bytes) != 0 ||
	    !bytes.length ||
	    (*bytes.data != DW_OP_addr && !is_indexed_operation(*bytes.data) &&
	     !is_thread_local_operation(bytes.data[bytes.length - 1])) ||
	    dwarf_getlocation(&location, &operations, &count) != 0 || !count)
		return false;
	Dwarf_Attribute indexed;
	Dwarf_Word value = operations->number;

	if (is_indexed_operation(operations->atom) &&
	    (dwarf_getlocation_attr(&location, operations, &indexed) != 0 ||
	     (dwarf_formaddr(&indexed, &value) != 0 && dwarf_formudata(&indexed, &value) != 0)))
		return false;
	*address = value + (count == 2 ? THREAD_LOCAL_BASE : 0);
	return count == 1 || (count == 2 && is_thread_local_operation(operations[1].atom));
}

static void index_scope(struct variables *variables, Dwarf_Die *scope, unsigned depth)
{
	Dwarf_Die entry;
	uint64_t address;

	if (depth > DEEPEST_SCOPE || dwarf_child(scope, &entry) != 0)
		return;
	do {
		int tag = dwarf_tag(&entry);

		if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
		    tag == DW_TAG_lexical_block) {
			index_scope(variables, &entry, depth + 1);
		} else if (tag == DW_TAG_variable && find_fixed_address(&entry, &address) &&
		           address != UINT64_MAX) {
			*id_map_slot(&variables->entry_at, address + 1) = variables->entries.count;
			array_push(&variables->entries, entry);
		}
	} while (dwarf_siblingof(&entry, &entry) == 0);
}

static Dwarf_Die *find_entry(struct variables *variables, uint64_t address, bool is_urgent)
{
	const uint64_t *index;

	while (!(index = id_map_find(&variables->entry_at, address + 1)) && variables->dwarf) {
		Dwarf_CU *next;
		Dwarf_Die unit;
		Dwarf_Die split = { 0 };
		uint8_t type;

		if (dwarf_get_units(variables->dwarf, variables->last_unit, &next, NULL, &type,
		                    &unit, &split) != 0) {
			variables->dwarf = NULL;
		} else if (is_urgent && dwarf_dieoffset(&unit) > URGENT_SEARCH_BYTES) {
			break;
		} else {
			variables->last_unit = next;
			index_scope(variables,
			            type == DW_UT_skeleton && split.addr ? &split : &unit, 0);
		}
	}
	return index ? &variables->entries.items[*index] : NULL;
}

/* How many symbols begin at or below the address. */
static size_t count_up_to(const struct variables *variables, uint64_t address)
{
	size_t low = 0;

	for (size_t high = variables->symbols.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (variables->symbols.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct variable_part variables_find(struct variables *variables, struct variable_query query)
{
	const struct data_symbol *symbols = variables->symbols.items;
	uint64_t base = query.is_thread_local ? THREAD_LOCAL_BASE : 0;
	size_t count = count_up_to(variables, base + query.address);

	if (!count || base + query.address >= symbols[count - 1].end)
		return (struct variable_part){ .start = query.address,
			                       .end = count < variables->symbols.count
			                                      ? symbols[count].start - base
			                                      : THREAD_LOCAL_BASE };
	const struct data_symbol *symbol = &symbols[count - 1];
	struct variable_part part = {
		.start = symbol->start - base,
		.end = symbol->end - base,
		.name = name_of_symbol(&variables->names, symbol->name)->function,
		.variable_start = symbol->start - base,
	};
	Dwarf_Die *entry = part.end - part.start > sizeof(void *)
	                           ? find_entry(variables, symbol->start, query.is_urgent)
	                           : NULL;

	if (entry)
		members_find(entry, query.address, &part);
	return part;
}
