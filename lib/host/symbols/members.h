/* Which member of a variable lies at an address. */
#pragma once

#include "host/symbols/variable_part.h"

#include <elfutils/libdw.h>

/*
 * Narrows `part`, which covers all of the variable. It stops at an array, at a union, and at a
 * class of the standard library, whose members are not the user's concern.
 */
void members_find(Dwarf_Die *variable, uint64_t address, struct variable_part *part);
