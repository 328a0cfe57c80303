/* An open ELF file, and the search for the files that hold its debug information. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <sys/stat.h>

struct elf_file {
	Elf *elf;
	int fd;
	char *path;
	char *build_id; /* hex, or NULL */
	struct stat when_opened;
};

/* Takes over `fd`, also on failure. NULL if it is no ELF file. */
struct elf_file *elf_file_open(int fd, const char *path);
/* Accepts NULL. */
void elf_file_close(struct elf_file *file);

/* Whether it was overwritten in place. Its mapping then holds another file's bytes, or faults. */
bool elf_file_changed(const struct elf_file *file);

/* The first section of this SHT_ type, or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, GElf_Word type);
bool elf_file_has_dwarf(const struct elf_file *file);

/* The separate debug file that was made from this very build, or NULL. */
struct elf_file *elf_file_find_debug(const struct elf_file *file);
/* The file of DWARF that dwz moved out of `file`, given its .gnu_debugaltlink; or NULL. */
struct elf_file *elf_file_find_shared(const struct elf_file *file, const char *name,
                                      const void *build_id, size_t build_id_size);
