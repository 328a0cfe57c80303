#include "runtime/dynamic.h"

#include "runtime/runtime.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

const struct link_map *dynamic_module_of(const void *address)
{
	struct dl_find_object found;

	return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

const struct link_map *dynamic_first_module(void)
{
	const struct link_map *map = dynamic_module_of((const void *)dynamic_first_module);

	while (map->l_prev)
		map = map->l_prev;
	return map;
}

const ElfW(Phdr) * dynamic_segments(const struct link_map *map, size_t *count)
{
	struct dl_find_object found;

	*count = 0;
	if (!map->l_prev) {
		*count = getauxval(AT_PHNUM);
		return (const ElfW(Phdr) *)getauxval(AT_PHDR);
	}
	if (_dl_find_object(map->l_ld, &found) != 0)
		return NULL;
	const ElfW(Ehdr) *header = found.dlfo_map_start;

	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > PAGE_BYTES)
		return NULL;
	*count = header->e_phnum;
	return (const ElfW(Phdr) *)((const char *)header + header->e_phoff);
}

static void *table_of(const struct link_map *map, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		ElfW(Addr) address = entry->d_un.d_ptr;

		/* The loader relocates these in place, unless they are read-only. */
		if (entry->d_tag == tag)
			return (void *)(address < map->l_addr ? address + map->l_addr : address);
	}
	return NULL;
}

static ElfW(Sym) * symbol_if_named(const struct link_map *map, uint32_t index, const char *name)
{
	ElfW(Sym) *symbol = (ElfW(Sym) *)table_of(map, DT_SYMTAB) + index;
	const char *names = table_of(map, DT_STRTAB);

	return symbol->st_shndx != SHN_UNDEF && strcmp(names + symbol->st_name, name) == 0 ? symbol
	                                                                                   : NULL;
}

static ElfW(Sym) * find_symbol(const struct link_map *map, const char *name)
{
	/* The bucket count, the first hashed symbol, the filter's size and shift; then the tables.
	 */
	const uint32_t *table = table_of(map, DT_GNU_HASH);
	ElfW(Sym) *symbol = NULL;
	uint32_t hash = 5381;

	if (!table) {
		/* The older table's second word counts the symbols. */
		table = table_of(map, DT_HASH);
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

	return symbol ? (void *)(map->l_addr + symbol->st_value) : NULL;
}

const struct link_map *dynamic_definer(const struct link_map *map, const char *name)
{
	while (map && !find_symbol(map, name))
		map = map->l_next;
	return map;
}

static int protection_at(const struct link_map *map, uintptr_t address)
{
	size_t count;
	const ElfW(Phdr) *segments = dynamic_segments(map, &count);

	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_LOAD &&
		    address - map->l_addr - segments[i].p_vaddr < segments[i].p_memsz)
			return PROT_READ | (segments[i].p_flags & PF_W ? PROT_WRITE : 0) |
			       (segments[i].p_flags & PF_X ? PROT_EXEC : 0);
	return PROT_NONE;
}

void dynamic_redirect(const struct link_map *map, const struct link_map *ours,
                      const char *const names[], size_t count)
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
			symbol->st_value = (uintptr_t)dynamic_find(ours, names[i]) - map->l_addr;
	}
	kernel_call(SYS_mprotect, pages.start, pages.end - pages.start, protection);
}
