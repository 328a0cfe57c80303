#include "guest/loader/symbol_file.h"

#include "guest/loader/dynamic.h"
#include "shared/system/kernel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

static bool may_open = true;

void symbol_file_stop_opening(void)
{
	may_open = false;
}

static const char *path_of(const struct link_map *map)
{
	if (*map->l_name)
		return map->l_name;
	/* Started as "ld.so PROGRAM", the process's executable is the loader. */
	return getauxval(AT_BASE) || !map->l_next ? "/proc/thread-self/exe"
	                                          : (const char *)getauxval(AT_EXECFN);
}

static void map_file(struct symbol_file *file)
{
	const char *path = path_of(file->map);
	long fd = may_open ? kernel_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
	struct stat status = { 0 };

	if (fd < 0)
		return;
	kernel_call(SYS_fstat, fd, &status);
	long start = kernel_call(SYS_mmap, 0, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	kernel_call(SYS_close, fd);
	if (start < 0)
		return;
	file->bytes = (const char *)start;
	file->size = (size_t)status.st_size;
}

/* NULL unless all of it lies in the file. */
static const void *part_of(const struct symbol_file *file, size_t offset, size_t size)
{
	return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

/* The file may have been replaced since it was loaded, or be the loader that ran the program. */
static bool is_loaded_file(const struct symbol_file *file, const ElfW(Ehdr) * header)
{
	size_t count;
	const ElfW(Phdr) *loaded = dynamic_segments(file->map, &count);
	const void *stored = part_of(file, header->e_phoff, count * sizeof *loaded);

	return count && stored && memcmp(stored, loaded, count * sizeof *loaded) == 0;
}

struct symbol_file symbol_file_open(const struct link_map *map)
{
	struct symbol_file file = { .map = map };

	map_file(&file);
	const ElfW(Ehdr) *header = part_of(&file, 0, sizeof *header);
	const ElfW(Shdr) *sections =
		header && is_loaded_file(&file, header)
			? part_of(&file, header->e_shoff, header->e_shnum * sizeof *sections)
			: NULL;

	for (size_t i = 0; sections && i < header->e_shnum; i++) {
		if (sections[i].sh_type != SHT_SYMTAB || sections[i].sh_link >= header->e_shnum)
			continue;
		const ElfW(Shdr) *names = &sections[sections[i].sh_link];

		file.symbols = part_of(&file, sections[i].sh_offset, sections[i].sh_size);
		file.names = part_of(&file, names->sh_offset, names->sh_size);
		file.names_size = names->sh_size;
		if (file.symbols && file.names && file.names_size &&
		    !file.names[file.names_size - 1])
			file.count = sections[i].sh_size / sizeof *file.symbols;
		break;
	}
	return file;
}

void symbol_file_close(const struct symbol_file *file)
{
	if (file->bytes)
		kernel_call(SYS_munmap, file->bytes, file->size);
}

const char *symbol_file_name(const struct symbol_file *file, size_t index)
{
	size_t offset = file->symbols[index].st_name;

	return offset < file->names_size ? file->names + offset : "";
}

static const ElfW(Sym) * find(const struct symbol_file *file, const char *name, bool is_input)
{
	/* Most names are not there, which the strings alone show far sooner than the symbols. */
	if (!file->count || !memmem(file->names, file->names_size, name, strlen(name) + 1))
		return NULL;
	for (size_t i = 0; i < file->count; i++)
		if ((ELF64_ST_TYPE(file->symbols[i].st_info) == STT_FILE) == is_input &&
		    file->symbols[i].st_shndx != SHN_UNDEF &&
		    strcmp(symbol_file_name(file, i), name) == 0)
			return &file->symbols[i];
	return NULL;
}

void *symbol_file_find(const struct symbol_file *file, const char *name)
{
	const ElfW(Sym) *symbol = find(file, name, false);

	return symbol ? (void *)(file->map->l_addr + symbol->st_value) : NULL;
}

bool symbol_file_has_input(const struct symbol_file *file, const char *name)
{
	return find(file, name, true);
}
