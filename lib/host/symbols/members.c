#include "host/symbols/members.h"

#include "host/symbols/dwarf_index.h"

#include <ctype.h>
#include <dwarf.h>
#include <sys/param.h>

enum {
	/* Base classes have no name, and those of a corrupt file may form a circle. */
	DEEPEST_TYPE = 64
};

struct member {
	const char *name; /* NULL for a base class, and for an anonymous structure */
	Dwarf_Word offset, size;
	Dwarf_Die type;
};

static bool only_renames(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	       tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

/* Without typedefs and qualifiers. */
static bool find_type(Dwarf_Die *entry, Dwarf_Die *type)
{
	Dwarf_Attribute link;

	for (int i = 0; i < DEEPEST_TYPE; i++, entry = type) {
		if (!entry_referred_to(entry_attribute(entry, DW_AT_type, &link), type) ||
		    (dwarf_attr(type, DW_AT_signature, &link) && !entry_referred_to(&link, type)))
			return false;
		if (!only_renames(type))
			return true;
	}
	return false;
}

static bool read_member(Dwarf_Die *entry, struct member *member)
{
	Dwarf_Attribute location;

	member->name = dwarf_tag(entry) == DW_TAG_member ? dwarf_diename(entry) : NULL;
	return dwarf_formudata(dwarf_attr(entry, DW_AT_data_member_location, &location),
	                       &member->offset) == 0 &&
	       find_type(entry, &member->type) &&
	       dwarf_aggregate_size(&member->type, &member->size) == 0;
}

/* An empty base class shares its offset with a member, but has no room for a pointer. */
static bool find_member(Dwarf_Die *type, uint64_t offset, struct member *member)
{
	Dwarf_Die entry;
	bool is_found = false;

	if (dwarf_child(type, &entry) != 0)
		return false;
	/* The last that fits: a member may lie in the padding of the base class before it. */
	do {
		struct member next;

		if (read_member(&entry, &next) && next.size >= sizeof(void *) &&
		    offset >= next.offset && offset - next.offset < next.size) {
			*member = next;
			is_found = true;
		}
	} while (dwarf_siblingof(&entry, &entry) == 0);
	return is_found;
}

static bool is_reserved(const char *name)
{
	return name && name[0] == '_' && (name[1] == '_' || isupper((unsigned char)name[1]));
}

void members_find(Dwarf_Die *variable, uint64_t address, struct variable_part *part)
{
	struct member member;

	if (!find_type(variable, &member.type))
		return;
	for (int i = 0; i < DEEPEST_TYPE && part->depth < MAX_MEMBER_DEPTH; i++) {
		Dwarf_Die type = member.type;

		if (dwarf_tag(&type) != DW_TAG_structure_type &&
		    dwarf_tag(&type) != DW_TAG_class_type)
			return;
		if (!find_member(&type, address - part->start, &member)) {
			part->start = address;
			part->end = address + 1;
			return;
		}
		part->start += member.offset;
		part->end = MIN(part->end, part->start + member.size);
		if (is_reserved(member.name))
			return;
		if (member.name)
			part->members[part->depth++] = member.name;
	}
}
