#include "guest/loader/dynamic.h"

#include "shared/base/compiler.h"
#include "shared/system/glibc.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

enum {
	VERSION_IS_OUTDATED = 0x8000 /* of a symbol that is kept only for old programs */
};

const struct link_map *dynamic_module_of(const void *address)
{
	struct loaded_object found;

	return glibc_find_object(address, &found) ? found.map : NULL;
}

const struct link_map *dynamic_own_module(void)
{
	return dynamic_module_of((const void *)dynamic_own_module);
}

const struct link_map *dynamic_first_module(void)
{
	const struct link_map *map = dynamic_own_module();

	while (map->l_prev)
		map = map->l_prev;
	return map;
}

const ElfW(Phdr) * dynamic_segments(const struct link_map *map, size_t *count)
{
	struct loaded_object found;

	*count = 0;
	if (!map->l_prev) {
		*count = getauxval(AT_PHNUM);
		return (const ElfW(Phdr) *)getauxval(AT_PHDR);
	}
	/* Of a module with gaps, such as AArch64's ld.so, the loader gives only one segment. */
	if ((!glibc_find_object((const void *)map->l_addr, &found) || found.map != map) &&
	    !glibc_find_object(map->l_ld, &found))
		return NULL;
	const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)found.range.start;

	if (*(const uint32_t *)header->e_ident != *(const uint32_t *)ELFMAG ||
	    header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > PAGE_BYTES)
		return NULL;
	*count = header->e_phnum;
	return (const ElfW(Phdr) *)((const char *)header + header->e_phoff);
}

struct range dynamic_code(const struct link_map *map)
{
	size_t count;
	const ElfW(Phdr) *segments = dynamic_segments(map, &count);
	struct range code = { 0 };

	for (size_t i = 0; i < count; i++) {
		uintptr_t start = map->l_addr + segments[i].p_vaddr;

		if (segments[i].p_type == PT_LOAD && !code.start)
			code.start = code.end = start;
		if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_X)
			code.end = start + segments[i].p_memsz;
	}
	return code;
}

struct range dynamic_relro(const struct link_map *map)
{
	size_t count;
	const ElfW(Phdr) *segments = dynamic_segments(map, &count);

	for (size_t i = 0; i < count; i++) {
		uintptr_t start = map->l_addr + segments[i].p_vaddr;

		if (segments[i].p_type == PT_GNU_RELRO)
			return (struct range){ start, start + segments[i].p_memsz };
	}
	return (struct range){ 0 };
}

struct range dynamic_sealed_libc_data(void)
{
	const struct link_map *program = dynamic_first_module();

	return program->l_next ? (struct range){ 0 } : dynamic_relro(program);
}

static const void *find_note(const char *notes, const ElfW(Phdr) * segment, const char *name,
                             uint32_t type, size_t *size)
{
	size_t alignment = segment->p_align == 8 ? 8 : 4;

	for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
		const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
		size_t value = ROUND_UP(at + sizeof *note + note->n_namesz, alignment);

		at = ROUND_UP(value + note->n_descsz, alignment);
		if (at > segment->p_memsz || note->n_type != type ||
		    note->n_namesz != strlen(name) + 1 ||
		    memcmp(note + 1, name, note->n_namesz) != 0)
			continue;
		if (size)
			*size = note->n_descsz;
		return notes + value;
	}
	return NULL;
}

const void *dynamic_note(const struct link_map *map, const char *name, uint32_t type, size_t *size)
{
	size_t count;
	const ElfW(Phdr) *segments = dynamic_segments(map, &count);
	const void *found = NULL;

	for (size_t i = 0; i < count && !found; i++)
		if (segments[i].p_type == PT_NOTE)
			found = find_note((const char *)(map->l_addr + segments[i].p_vaddr),
			                  &segments[i], name, type, size);
	return found;
}

ElfW(Xword) dynamic_value(const struct link_map *map, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

void *dynamic_table(const struct link_map *map, ElfW(Sxword) tag)
{
	ElfW(Addr) address = dynamic_value(map, tag);

	/*
	 * The loader relocates these in place, unless they are read-only. Those of gVisor's vDSO
	 * are linked for a negative address.
	 */
	return (void *)(address && (intptr_t)address < (intptr_t)map->l_addr ? address + map->l_addr
	                                                                     : address);
}

/* strcmp may be a sanitizer's, which must not be woken. */
static bool is_same_name(const char *one, const char *other)
{
	for (; *one && *one == *other; one++)
		other++;
	return *one == *other;
}

static ElfW(Sym) * symbol_if_named(const struct link_map *map, uint32_t index, const char *name)
{
	ElfW(Sym) *symbol = (ElfW(Sym) *)dynamic_table(map, DT_SYMTAB) + index;
	const char *names = dynamic_table(map, DT_STRTAB);

	if (symbol->st_shndx == SHN_UNDEF || !is_same_name(names + symbol->st_name, name))
		return NULL;
	const ElfW(Versym) *versions = dynamic_table(map, DT_VERSYM);

	return versions && versions[index] & VERSION_IS_OUTDATED ? NULL : symbol;
}

static ElfW(Sym) * find_symbol(const struct link_map *map, const char *name)
{
	/*
	 * The bucket count, the first hashed symbol, the filter's size and shift; then the tables.
	 */
	const uint32_t *table = dynamic_table(map, DT_GNU_HASH);
	ElfW(Sym) *symbol = NULL;
	uint32_t hash = 5381;

	if (!table) {
		/* The older table's second word counts the symbols. */
		table = dynamic_table(map, DT_HASH);
		for (uint32_t index = 1; table && index < table[1] && !symbol; index++)
			symbol = symbol_if_named(map, index, name);
		return symbol;
	}
	const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
	const uint32_t *hashes = buckets + table[0] - table[1];

	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (unsigned char)*letter;
	for (uint32_t index = table[0] ? buckets[hash % table[0]] : 0; index && !symbol;
	     index = hashes[index] & 1 ? 0 : index + 1)
		if ((hashes[index] | 1) == (hash | 1))
			symbol = symbol_if_named(map, index, name);
	return symbol;
}

void *dynamic_find(const struct link_map *map, const char *name)
{
	const ElfW(Sym) *symbol = map ? find_symbol(map, name) : NULL;

	if (!symbol)
		return NULL;
	void *address = (void *)(map->l_addr + symbol->st_value);

	return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? cpu_call_resolver(address)
	                                                       : address;
}

void *dynamic_find_own(const char *name)
{
	return dynamic_find(dynamic_own_module(), name);
}

const struct link_map *dynamic_definer(const struct link_map *map, const char *name)
{
	while (map && !find_symbol(map, name))
		map = map->l_next;
	return map;
}

void *dynamic_find_anywhere(const char *name)
{
	return dynamic_find(dynamic_definer(dynamic_first_module(), name), name);
}

/* The highest index of a symbol in that table of relocations. */
static size_t last_symbol_in(const struct link_map *map, ElfW(Sxword) table, ElfW(Sxword) size)
{
	const ElfW(Rela) *relocations = dynamic_table(map, table);
	size_t last = 0;

	for (size_t i = 0, count = dynamic_value(map, size) / sizeof *relocations; i < count; i++)
		last = MAX(last, ELF64_R_SYM(relocations[i].r_info));
	return last;
}

bool dynamic_imports(const struct link_map *map, const char *name)
{
	const ElfW(Sym) *symbols = dynamic_table(map, DT_SYMTAB);
	const char *names = dynamic_table(map, DT_STRTAB);
	/* In both tables the second word bounds the undefined symbols. */
	const uint32_t *table = dynamic_table(map, DT_GNU_HASH);

	table = table ? table : dynamic_table(map, DT_HASH);
	size_t count = table ? table[1] : 0;

	/* GNU ld writes 1 for a program that defines no symbol, as is usual on AArch64. */
	if (count == 1)
		count += MAX(last_symbol_in(map, DT_RELA, DT_RELASZ),
		             last_symbol_in(map, DT_JMPREL, DT_PLTRELSZ));
	for (size_t index = 1; index < count; index++)
		if (symbols[index].st_shndx == SHN_UNDEF &&
		    is_same_name(names + symbols[index].st_name, name))
			return true;
	return false;
}

bool dynamic_holds_text(const struct link_map *map, const char *text)
{
	size_t count;
	const ElfW(Phdr) *segments = dynamic_segments(map, &count);
	/* Constants lie among the code only if no segment is just for reading. */
	unsigned flags = PF_R | PF_X;

	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_LOAD && segments[i].p_flags == PF_R)
			flags = PF_R;
	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_LOAD && segments[i].p_flags == flags &&
		    memmem((const void *)(map->l_addr + segments[i].p_vaddr), segments[i].p_filesz,
		           text, strlen(text)))
			return true;
	return false;
}

int dynamic_protection_of(const ElfW(Phdr) * segment)
{
	return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
	       (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static int protection_at(const struct link_map *map, uintptr_t address)
{
	size_t count;
	const ElfW(Phdr) *segments = dynamic_segments(map, &count);
	int protection = PROT_NONE;

	for (size_t i = 0; i < count; i++) {
		uintptr_t start = map->l_addr + segments[i].p_vaddr;
		uintptr_t end = start + segments[i].p_memsz;

		if (segments[i].p_type == PT_GNU_RELRO && address >= start &&
		    address < ROUND_DOWN(end, PAGE_BYTES))
			return PROT_READ;
		if (segments[i].p_type == PT_LOAD && address >= start && address < end)
			protection = dynamic_protection_of(&segments[i]);
	}
	return protection;
}

const void *dynamic_branch_target(const struct link_map *map, struct branch branch)
{
	if (!branch.is_slot) {
		if (!(protection_at(map, branch.address) & PROT_EXEC))
			return NULL;
		struct branch stub = cpu_forwarding_jump((const uint8_t *)branch.address);

		if (!stub.is_slot)
			return (const void *)branch.address;
		branch = stub;
	}
	return branch.address % sizeof(void *) == 0 && protection_at(map, branch.address)
	               ? *(const void *const *)branch.address
	               : NULL;
}

void dynamic_redirect(const struct link_map *map, const char *const names[], size_t count,
                      dynamic_resolver *resolve)
{
	struct range pages = { UINTPTR_MAX, 0 };

	for (size_t i = 0; i < count; i++) {
		const ElfW(Sym) *symbol = find_symbol(map, names[i]);

		if (symbol)
			pages = (struct range){ MIN(pages.start, (uintptr_t)symbol),
				                MAX(pages.end, (uintptr_t)(symbol + 1)) };
	}
	int protection = protection_at(map, pages.start);

	pages.start = ROUND_DOWN(pages.start, PAGE_BYTES);
	if (protection == PROT_NONE ||
	    kernel_call(SYS_mprotect, pages.start, pages.end - pages.start,
	                protection | PROT_WRITE) < 0)
		return;
	for (size_t i = 0; i < count; i++) {
		ElfW(Sym) *symbol = find_symbol(map, names[i]);

		if (symbol)
			symbol->st_value = (uintptr_t)resolve(names[i]) - map->l_addr;
	}
	kernel_call(SYS_mprotect, pages.start, pages.end - pages.start, protection);
}

static void store_word(const struct link_map *map, uintptr_t slot, void *pointer)
{
	uintptr_t page = ROUND_DOWN(slot, PAGE_BYTES);
	int protection = protection_at(map, slot);

	if (protection == PROT_NONE ||
	    kernel_call(SYS_mprotect, page, PAGE_BYTES, protection | PROT_WRITE) < 0)
		return;
	*(void **)slot = pointer;
	kernel_call(SYS_mprotect, page, PAGE_BYTES, protection);
}

/* Where the executable keeps that word of a library's variable, or 0 if it has no copy of it. */
static uintptr_t copy_in(const struct link_map *program, const struct link_map *library,
                         uintptr_t slot)
{
	const ElfW(Rela) *relocations = dynamic_table(program, DT_RELA);
	const ElfW(Sym) *symbols = dynamic_table(program, DT_SYMTAB);
	const char *names = dynamic_table(program, DT_STRTAB);
	size_t count = dynamic_value(program, DT_RELASZ) / sizeof *relocations;

	for (size_t i = dynamic_value(program, DT_RELACOUNT); i < count; i++) {
		if (ELF64_R_TYPE(relocations[i].r_info) != CPU_COPY_RELOCATION)
			continue;
		const ElfW(Sym) *copy = &symbols[ELF64_R_SYM(relocations[i].r_info)];
		const ElfW(Sym) *original = find_symbol(library, names + copy->st_name);

		if (!original)
			continue;
		uintptr_t offset = slot - (library->l_addr + original->st_value);

		if (offset < copy->st_size)
			return program->l_addr + relocations[i].r_offset + offset;
	}
	return 0;
}

void dynamic_store(const struct link_map *map, uintptr_t slot, void *pointer)
{
	const struct link_map *program = dynamic_first_module();
	uintptr_t copy = map == program ? 0 : copy_in(program, map, slot);

	if (copy && *(void **)copy == *(void **)slot)
		store_word(program, copy, pointer);
	store_word(map, slot, pointer);
}

static void rebind_table(const struct link_map *map, ElfW(Sxword) table, ElfW(Sxword) size,
                         dynamic_resolver *resolve)
{
	const ElfW(Rela) *relocations = dynamic_table(map, table);
	const ElfW(Sym) *symbols = dynamic_table(map, DT_SYMTAB);
	const char *names = dynamic_table(map, DT_STRTAB);

	for (size_t i = 0, count = dynamic_value(map, size) / sizeof *relocations; i < count; i++) {
		size_t symbol = ELF64_R_SYM(relocations[i].r_info);
		void *target = symbol && cpu_relocation_stores_address(&relocations[i])
		                       ? resolve(names + symbols[symbol].st_name)
		                       : NULL;

		if (target)
			dynamic_store(map, map->l_addr + relocations[i].r_offset, target);
	}
}

void dynamic_rebind(const struct link_map *map, dynamic_resolver *resolve)
{
	rebind_table(map, DT_RELA, DT_RELASZ, resolve);
	rebind_table(map, DT_JMPREL, DT_PLTRELSZ, resolve);
}
