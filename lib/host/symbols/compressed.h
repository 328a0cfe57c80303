/* What ELF files hold in compressed forms that libelf does not, or not always, unpack. */
#pragma once

#include "host/symbols/elf_file.h"

/* The file of function symbols in .gnu_debugdata (MiniDebugInfo), or NULL. */
struct elf_file *compressed_symbols(const struct elf_file *file);
/* A copy with its zstd sections unpacked. NULL if it has none that libelf cannot unpack itself. */
struct elf_file *compressed_sections_unpacked(const struct elf_file *file);
