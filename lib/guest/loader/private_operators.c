#include "guest/loader/private_operators.h"

#include "guest/loader/dynamic.h"
#include "guest/loader/symbol_file.h"
#include "shared/base/system_path.h"
#include "shared/system/glibc.h"
#include "shared/system/slow_lock.h"

#include <string.h>

struct operator_code {
	struct range code;
	bool is_new;
};

struct known_module {
	const struct link_map *map;
	uintptr_t bias;
};

/* Those of unloaded modules stay, since their blocks may. */
static PAGE_ARRAY(struct operator_code) operators;
static PAGE_ARRAY(struct known_module) known_modules;
static bool has_new, has_delete;

bool private_operators_are_likely(const struct link_map *map)
{
	/* The first is the C++ library's own call of the unwinder; the others are the unwinder's.
	 */
	return (dynamic_imports(map, "_Unwind_RaiseException") ||
	        dynamic_imports(map, "_dl_find_object") ||
	        dynamic_imports(map, "dl_iterate_phdr")) &&
	       !dynamic_imports(map, "_Znwm");
}

static void add(struct range code, bool is_new)
{
	(void)page_array_push(&operators, (struct operator_code){ code, is_new });
	*(is_new ? &has_new : &has_delete) = true;
}

/* Global, and not a placement form. */
static bool is_operator(const char *name, const char *single, const char *array)
{
	size_t length = strlen(single);

	return (strncmp(name, single, length) == 0 || strncmp(name, array, length) == 0) &&
	       strcmp(name + length, "Pv") != 0 && strcmp(name + length, "S_") != 0;
}

static void add_named(const struct symbol_file *file)
{
	for (size_t i = 0; i < file->count; i++) {
		const ElfW(Sym) *symbol = &file->symbols[i];
		const char *name = symbol_file_name(file, i);
		uintptr_t start = file->map->l_addr + symbol->st_value;
		bool is_new = is_operator(name, "_Znwm", "_Znam");

		if (symbol->st_shndx != SHN_UNDEF &&
		    (is_new || is_operator(name, "_ZdlPv", "_ZdaPv")))
			add((struct range){ start, start + symbol->st_size }, is_new);
	}
}

/* Without symbols, any call of malloc in the module may be its new. Its delete jumps to free. */
static void add_stripped(const struct link_map *map)
{
	if (!private_operators_are_likely(map) || dynamic_find(map, "_Znwm") ||
	    !dynamic_holds_text(map, "St9bad_alloc"))
		return;
	add(dynamic_code(map), true);
	has_delete = true;
}

static void survey(const struct link_map *map)
{
	for (size_t i = 0; i < known_modules.count; i++)
		if (known_modules.items[i].map == map && known_modules.items[i].bias == map->l_addr)
			return;
	if (!page_array_push(&known_modules, (struct known_module){ map, map->l_addr }) ||
	    !dynamic_imports(map, "malloc") || path_is_language_runtime(map->l_name) ||
	    map == dynamic_own_module())
		return;
	struct symbol_file file = symbol_file_open(map);

	if (file.count)
		add_named(&file);
	else
		add_stripped(map);
	symbol_file_close(&file);
}

static bool is_direct_call(uintptr_t pc)
{
	const struct link_map *map = dynamic_module_of((const void *)pc);

	return map && dynamic_module_of(dynamic_branch_target(
			      map, cpu_call_before((const uint8_t *)pc))) == dynamic_own_module();
}

bool private_operators_may_have_called(uintptr_t pc, bool is_new)
{
	invariant(slow_lock_is_held());
	for (const struct link_map *map = dynamic_first_module(); map && !glibc_is_unloading();
	     map = map->l_next)
		survey(map);
	for (size_t i = 0; i < operators.count; i++)
		if (operators.items[i].is_new == is_new &&
		    range_holds(operators.items[i].code, pc - 1))
			return true;
	/* An operator that ends in a jump leaves no frame, and neither may its caller. */
	return (is_new ? has_new : has_delete) && !is_direct_call(pc);
}
