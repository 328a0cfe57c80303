#include "host/symbols/dwarf_index.h"

#include <dwarf.h>

/* Keeps a corrupt file from exhausting the stack. */
enum {
	DEEPEST_ENTRY = 1024
};

/* Where a walk over a unit's entries stands. */
struct walk {
	struct dwarf_index *index;
	struct code_unit *unit; /* NULL where only parents are wanted */
	void *parent;
	uint32_t scope; /* as in code_scope.caller */
	unsigned depth;
};

static bool add_ranges(struct range_table *table, Dwarf_Die *die, size_t value)
{
	size_t before = table->ranges.count;
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;

	/* Linkers leave the code that they discarded at address 0 or 1. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start > 1)
			range_table_add(table, start, end, value);
	return table->ranges.count > before;
}

struct dwarf_index dwarf_index_make(Dwarf *dwarf)
{
	struct dwarf_index index = { 0 };
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	/*
	 * Not from .debug_aranges: clang writes none, so a program may have them for only a part.
	 */
	while (dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0)
		if (die.addr && add_ranges(&index.code, &die, index.units.count))
			array_push(&index.units, (struct code_unit){ .die = die });
	return index;
}

void dwarf_index_free(struct dwarf_index *index)
{
	for (size_t i = 0; i < index->units.count; i++) {
		array_free(&index->units.items[i].scopes);
		range_table_free(&index->units.items[i].code);
	}
	array_free(&index->units);
	range_table_free(&index->code);
	id_map_free(&index->parents);
}

static void note_discarded(struct code_unit *unit, Dwarf_Die *die)
{
	Dwarf_Addr start;
	Dwarf_Addr end;

	if (dwarf_lowpc(die, &start) == 0 && start == 0 && dwarf_highpc(die, &end) == 0 &&
	    end > unit->sound_lines_from)
		unit->sound_lines_from = end;
}

static uint32_t add_scope(struct code_unit *unit, Dwarf_Die *die, uint32_t caller)
{
	if (!unit)
		return 0;
	if (!add_ranges(&unit->code, die, unit->scopes.count)) {
		note_discarded(unit, die);
		return 0;
	}
	array_push(&unit->scopes, (struct code_scope){ *die, caller });
	return (uint32_t)unit->scopes.count;
}

static void become_parent(struct walk *walk, Dwarf_Die *die)
{
	if (walk->parent)
		*id_map_slot(&walk->index->parents, (uintptr_t)die->addr) = (uintptr_t)walk->parent;
	walk->parent = die->addr;
}

/* Takes note of `die`, and says whether functions can stand below it. */
static bool enter(struct walk *walk, Dwarf_Die *die)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		walk->scope = add_scope(walk->unit, die, 0);
		become_parent(walk, die);
		return true;
	case DW_TAG_inlined_subroutine:
		if (walk->scope)
			walk->scope = add_scope(walk->unit, die, walk->scope);
		return true;
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		become_parent(walk, die);
		return true;
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
		return true;
	default:
		return false;
	}
}

static void walk_children(struct walk walk, Dwarf_Die *die)
{
	Dwarf_Die child;

	if (++walk.depth > DEEPEST_ENTRY || dwarf_child(die, &child) != 0)
		return;
	do {
		struct walk inner = walk;

		if (enter(&inner, &child))
			walk_children(inner, &child);
	} while (dwarf_siblingof(&child, &child) == 0);
}

static void read_unit(struct dwarf_index *index, Dwarf_Die *root, struct code_unit *unit)
{
	*id_map_slot(&index->parents, (uintptr_t)root->addr) = (uintptr_t)root->addr;
	walk_children((struct walk){ .index = index, .unit = unit }, root);
}

struct code_unit *dwarf_index_unit_at(struct dwarf_index *index, uint64_t address)
{
	range_table_find(&index->code, address);
	if (!index->code.found.count)
		return NULL;
	/* Every unit with a copy of an inline function may claim it. The linker kept the first. */
	uint32_t first = UINT32_MAX;

	for (size_t i = 0; i < index->code.found.count; i++)
		if (index->code.found.items[i] < first)
			first = index->code.found.items[i];
	struct code_unit *unit = &index->units.items[first];

	if (!unit->indexed) {
		Dwarf_Die split = { 0 };
		uint8_t type = 0;

		dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
		read_unit(index, type == DW_UT_skeleton && split.addr ? &split : &unit->die, unit);
		unit->lacks_split_part = type == DW_UT_skeleton && !split.addr;
		unit->indexed = true;
	}
	return unit;
}

struct code_scope *code_unit_scope_at(struct code_unit *unit, uint64_t address)
{
	uint32_t innermost = 0;

	range_table_find(&unit->code, address);
	for (size_t i = 0; i < unit->code.found.count; i++)
		if (unit->code.found.items[i] > innermost)
			innermost = unit->code.found.items[i];
	return unit->code.found.count ? &unit->scopes.items[innermost] : NULL;
}

bool dwarf_index_parent(struct dwarf_index *index, Dwarf_Die *die, Dwarf_Die *parent)
{
	Dwarf_Die root;

	if (!dwarf_diecu(die, &root, NULL, NULL))
		return false;
	if (!id_map_find(&index->parents, (uintptr_t)root.addr))
		read_unit(index, &root, NULL);
	const uint64_t *found = id_map_find(&index->parents, (uintptr_t)die->addr);

	return found && dwarf_die_addr_die(dwarf_cu_getdwarf(die->cu), (void *)*found, parent);
}

bool entry_referred_to(Dwarf_Attribute *link, Dwarf_Die *entry)
{
	/* GNU's older form has the same four bytes. */
	if (link && link->form == DW_FORM_ref_sup4)
		link->form = DW_FORM_GNU_ref_alt;
	return dwarf_formref_die(link, entry);
}

Dwarf_Attribute *entry_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute)
{
	Dwarf_Die at = *die;

	for (int i = 0; i < LONGEST_CHAIN; i++) {
		if (dwarf_attr(&at, name, attribute))
			return attribute;
		/* At the chain's end, libdw still knows how the halves of a split unit share. */
		if (!dwarf_attr(&at, DW_AT_abstract_origin, attribute) &&
		    !dwarf_attr(&at, DW_AT_specification, attribute))
			return dwarf_attr_integrate(&at, name, attribute);
		if (!entry_referred_to(attribute, &at))
			break;
	}
	return NULL;
}
