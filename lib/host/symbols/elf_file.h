/* An open ELF file, and the search for the files that hold its debug information. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <sys/stat.h>

struct elf_file {
	Elf *elf;
	int fd;      /* -1 for an image */
	char *image; /* the bytes of a file that exists only in memory */
	char *path;
	char *build_id; /* hex, or NULL; of a supplementary file, its checksum */
	struct stat when_opened;
};

/* Takes over `fd`, also on failure. NULL if it is no ELF file. */
struct elf_file *elf_file_open(int fd, const char *path);
/* Takes over `image`, from malloc, likewise. `path` is of the file that it came out of. */
struct elf_file *elf_file_of_image(char *image, size_t size, const char *path);
/* Accepts NULL. */
void elf_file_close(struct elf_file *file);

/* Whether it was overwritten in place. Its mapping then holds another file's bytes, or faults. */
bool elf_file_changed(const struct elf_file *file);

/* The first section of this SHT_ type, or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, GElf_Word type);
/* NULL if there is none, or it has no contents. */
Elf_Scn *elf_file_named_section(const struct elf_file *file, const char *wanted);
bool elf_file_has_dwarf(const struct elf_file *file);

/* The separate debug file that was made from this very build, or NULL. */
struct elf_file *elf_file_find_debug(const struct elf_file *file);
/* The same from the debuginfod servers, if any were asked for. */
struct elf_file *elf_file_fetch_debug(const struct elf_file *file);

/* Names a file of DWARF that several files share, as dwz makes one. */
struct shared_link {
	const char *name;
	const void *id;
	size_t id_size;
};

/* From .debug_sup. False unless the file has that section, and is not itself the shared one. */
bool elf_file_supplement(const struct elf_file *file, struct shared_link *link);
/* NULL if it is missing, or from another build. */
struct elf_file *elf_file_find_shared(const struct elf_file *file, const struct shared_link *link);
