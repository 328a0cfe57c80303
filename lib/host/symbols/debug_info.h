/* Functions, inlined calls and source lines, from a file's DWARF. */
#pragma once

#include "host/symbols/elf_file.h"
#include "host/symbols/location.h"

struct debug_info;

/* NULL if `file`, which must outlive the result, has no DWARF. */
struct debug_info *debug_info_open(const struct elf_file *file);
/* Accepts NULL. */
void debug_info_close(struct debug_info *info);
Dwarf *debug_info_dwarf(const struct debug_info *info);

/* A clause on why some of it could not be read in the look-ups so far, or NULL. */
const char *debug_info_problem(const struct debug_info *info);

/*
 * As symbol_file_locate, but returns how many locations there are, even beyond `room`.
 * A function that DWARF gives no linkage name has a qualified name without parameters.
 */
size_t debug_info_locate(struct debug_info *info, uint64_t address,
                         struct symbol_location *locations, size_t room);
