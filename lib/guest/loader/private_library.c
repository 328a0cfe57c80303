#include "guest/loader/private_library.h"

#include "guest/loader/dynamic.h"
#include "shared/base/compiler.h"
#include "shared/system/kernel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* Older headers lack these. */
enum {
	TAG_PACKED_RELOCATIONS_SIZE = 35,
	TAG_PACKED_RELOCATIONS = 36
};

struct file_head {
	ElfW(Ehdr) header;
	ElfW(Phdr) segments[16];
};

static bool map_segment(long fd, const ElfW(Phdr) * segment, uintptr_t bias)
{
	uintptr_t start = ROUND_DOWN(bias + segment->p_vaddr, PAGE_BYTES);
	uintptr_t file_end = bias + segment->p_vaddr + segment->p_filesz;

	if (kernel_call(SYS_mmap, start, file_end - start, dynamic_protection_of(segment),
	                MAP_PRIVATE | MAP_FIXED, fd, ROUND_DOWN(segment->p_offset, PAGE_BYTES)) < 0)
		return false;
	if (segment->p_memsz > segment->p_filesz)
		memset((void *)file_end, 0, ROUND_UP(file_end, PAGE_BYTES) - file_end);
	return true;
}

static bool map_segments(long fd, struct link_map *library)
{
	struct file_head head = { 0 };
	size_t size = 0;

	if (kernel_call(SYS_pread64, fd, &head, sizeof head, 0) != sizeof head ||
	    memcmp(head.header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    head.header.e_phoff != sizeof head.header ||
	    head.header.e_phnum > COUNT_OF(head.segments))
		return false;
	for (size_t i = 0; i < head.header.e_phnum; i++)
		if (head.segments[i].p_type == PT_LOAD)
			size = head.segments[i].p_vaddr + head.segments[i].p_memsz;
	/* The segments go over this, and what is left of it is their zeroed data. */
	*library =
		(struct link_map){ .l_addr = (uintptr_t)kernel_map(size, PROT_READ | PROT_WRITE) };
	for (size_t i = 0; library->l_addr && i < head.header.e_phnum; i++) {
		const ElfW(Phdr) *segment = &head.segments[i];

		if (segment->p_type == PT_LOAD && !map_segment(fd, segment, library->l_addr))
			return false;
		if (segment->p_type == PT_DYNAMIC)
			library->l_ld = (ElfW(Dyn) *)(library->l_addr + segment->p_vaddr);
	}
	return library->l_ld;
}

/* Whatever else it imports, it calls only when it fails an assertion. */
static uintptr_t import(const char *name)
{
	static const struct {
		const char *name;
		const void *function;
	} imports[] = { { "memcpy", memcpy },
		        { "memmove", memmove },
		        { "memset", memset },
		        { "memcmp", memcmp },
		        { "strlen", strlen } };

	for (size_t i = 0; i < COUNT_OF(imports); i++)
		if (strcmp(name, imports[i].name) == 0)
			return (uintptr_t)imports[i].function;
	return (uintptr_t)abort;
}

static void relocate(const struct link_map *library, ElfW(Sxword) table, ElfW(Sxword) size)
{
	const ElfW(Rela) *relocation = dynamic_table(library, table);
	const ElfW(Sym) *symbols = dynamic_table(library, DT_SYMTAB);
	const char *names = dynamic_table(library, DT_STRTAB);

	for (size_t count = dynamic_value(library, size) / sizeof *relocation; count--;
	     relocation++) {
		const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
		bool is_import = symbol != symbols && symbol->st_shndx == SHN_UNDEF;

		*(uintptr_t *)(library->l_addr + relocation->r_offset) =
			(is_import ? import(names + symbol->st_name)
		                   : library->l_addr + symbol->st_value) +
			(uintptr_t)relocation->r_addend;
	}
}

/* An even entry is the address of a word to relocate, and an odd one a bitmap of the next 63. */
static void relocate_packed(const struct link_map *library)
{
	const uintptr_t *entry = dynamic_table(library, TAG_PACKED_RELOCATIONS);
	uintptr_t *next = NULL;

	for (size_t count = dynamic_value(library, TAG_PACKED_RELOCATIONS_SIZE) / sizeof *entry;
	     count--; entry++) {
		if (*entry % 2 == 0) {
			next = (uintptr_t *)(library->l_addr + *entry);
			*next++ += library->l_addr;
			continue;
		}
		for (int bit = 1; next && bit < 64; bit++, next++)
			if (*entry >> bit & 1)
				*next += library->l_addr;
	}
}

bool private_library_map(const char *path, struct link_map *library)
{
	long fd = kernel_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	bool is_mapped = map_segments(fd, library);

	kernel_call(SYS_close, fd);
	return is_mapped;
}

void private_library_relocate(const struct link_map *library)
{
	relocate_packed(library);
	relocate(library, DT_RELA, DT_RELASZ);
	relocate(library, DT_JMPREL, DT_PLTRELSZ);
}
