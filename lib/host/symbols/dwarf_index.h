/* What libdw cannot look up quickly: the unit and function at an address, and an entry's parent. */
#pragma once

#include "host/symbols/range_table.h"
#include "host/util/id_map.h"

#include <elfutils/libdw.h>

/* References between entries can form a circle in a corrupt file. */
enum {
	LONGEST_CHAIN = 32
};

/* The code of a function, or of one inlined call. */
struct code_scope {
	Dwarf_Die die;
	uint32_t caller; /* 1 + the index of the scope that it was inlined into, or 0 */
};

struct code_unit {
	Dwarf_Die die; /* holds the line table; with split DWARF, this is the skeleton */
	bool indexed;
	bool lacks_split_part;           /* so that it has lines, but no scopes */
	ARRAY(struct code_scope) scopes; /* callers come first */
	struct range_table code;
	/* libdw mixes the lines of discarded code, which count from 0, with those of real code. */
	uint64_t sound_lines_from;
};

/* A unit's entries are read when it is first asked about. */
struct dwarf_index {
	ARRAY(struct code_unit) units;
	struct range_table code;
	struct id_map parents; /* between entries' `addr`; a unit that was read is its own parent */
};

struct dwarf_index dwarf_index_make(Dwarf *dwarf);
void dwarf_index_free(struct dwarf_index *index);

/* Each gives NULL if nothing covers the address. The scope is the innermost one. */
struct code_unit *dwarf_index_unit_at(struct dwarf_index *index, uint64_t address);
struct code_scope *code_unit_scope_at(struct code_unit *unit, uint64_t address);

/* As dwarf_formref_die(), which takes a reference into a .debug_sup file for one into its own. */
bool entry_referred_to(Dwarf_Attribute *link, Dwarf_Die *entry);
/* As dwarf_attr_integrate(), with that mended. */
Dwarf_Attribute *entry_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute);

/* The namespace, type or function in which `die` stands. False at the top level. */
bool dwarf_index_parent(struct dwarf_index *index, Dwarf_Die *die, Dwarf_Die *parent);
