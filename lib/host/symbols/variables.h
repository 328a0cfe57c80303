/* Names data addresses: the variable from a symbol table, and its member from DWARF. */
#pragma once

#include "host/symbols/symbol_table.h"
#include "host/symbols/variable_part.h"

struct variables;

/* Both must outlive the result. `dwarf` may be NULL. */
struct variables *variables_open(const struct symbol_table *table, Dwarf *dwarf);
/* Accepts NULL. */
void variables_close(struct variables *variables);
struct variable_part variables_find(struct variables *variables, struct variable_query query);
