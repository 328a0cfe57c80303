/* Names code addresses from ELF and DWARF. One file serves one thread at a time. */
#pragma once

#include "host/symbols/location.h"
#include "host/symbols/variable_part.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbol_file;

/*
 * Takes over `fd`, the open ELF file of the module at `path`, which may have been deleted since.
 * Reads only the headers: the rest waits for the first look-up. NULL, with `fd` closed, if it is
 * no ELF file. Without `want_lines` no DWARF is read, only symbol tables.
 */
struct symbol_file *symbol_file_open(int fd, const char *path, bool want_lines);
void symbol_file_close(struct symbol_file *file);

/* Lower-case hex, or NULL. Lives as long as the file. */
const char *symbol_file_build_id(const struct symbol_file *file);

/*
 * Fills up to `room` locations for the instruction that holds `address` (as the ELF file counts),
 * from the innermost inlined function outwards, and returns how many. 0 if nothing is known.
 * Nothing is, once the file was overwritten in place. The texts last until the next call on it.
 */
size_t symbol_file_locate(struct symbol_file *file, uint64_t address,
                          struct symbol_location *locations, size_t room);

/* A clause on debug information that the look-ups so far could not use. NULL after it was given. */
const char *symbol_file_new_problem(struct symbol_file *file);

/* The variable, and the member of it, that an address of data lies in. */
struct variable_part symbol_file_variable(struct symbol_file *file, struct variable_query query);
