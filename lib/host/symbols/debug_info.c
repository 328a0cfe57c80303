#include "host/symbols/debug_info.h"

#include "host/symbols/compressed.h"
#include "host/symbols/dwarf_index.h"
#include "host/symbols/names.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

#define FIRST_LIBDW_WITH_PACKAGES "0.191"

struct debug_info {
	Dwarf *dwarf, *shared_dwarf;
	struct elf_file *shared_file, *unpacked, *shared_unpacked;
	char *package_path; /* where libdw looks for split DWARF that was packed by dwp */
	char *problem;
	struct dwarf_index index;
	struct name_cache names;
	ARRAY(char *) paths; /* made for the last look-up */
};

/* Leaves in `*unpacked` a copy of the file, or NULL, that must outlive the result. */
static Dwarf *begin_dwarf(const struct elf_file *file, struct elf_file **unpacked)
{
	*unpacked = compressed_sections_unpacked(file);
	return dwarf_begin_elf((*unpacked ? *unpacked : file)->elf, DWARF_C_READ, NULL);
}

/* Left alone, libdw would take any file of the right name, and knows nothing of .debug_sup. */
static bool attach_shared_dwarf(struct debug_info *info, const struct elf_file *file)
{
	struct shared_link link;
	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &link.name, &link.id);

	if (id_size > 0)
		link.id_size = (size_t)id_size;
	else if (!elf_file_supplement(info->unpacked ? info->unpacked : file, &link))
		return true;
	info->shared_file = elf_file_find_shared(file, &link);
	if (!info->shared_file) {
		info->problem = concat("part of its debug information is in ", link.name,
		                       ", which is missing or from another build", NULL);
		return false;
	}
	/* NULL from older libdw, where the file holds only strings. Lines can do without those. */
	info->shared_dwarf = begin_dwarf(info->shared_file, &info->shared_unpacked);
	dwarf_setalt(info->dwarf, info->shared_dwarf);
	return true;
}

static bool has_units(Dwarf *dwarf)
{
	Dwarf_CU *first;

	return dwarf && dwarf_get_units(dwarf, NULL, &first, NULL, NULL, NULL, NULL) == 0;
}

struct debug_info *debug_info_open(const struct elf_file *file)
{
	if (!elf_file_has_dwarf(file))
		return NULL;
	struct debug_info *info = xcalloc(1, sizeof *info);

	info->package_path = concat(file->path, ".dwp", NULL);
	info->dwarf = begin_dwarf(file, &info->unpacked);
	if (info->dwarf && !attach_shared_dwarf(info, file)) {
		dwarf_end(info->dwarf);
		info->dwarf = NULL;
	} else if (has_units(info->dwarf)) {
		info->index = dwarf_index_make(info->dwarf);
	} else {
		info->problem = concat("its debug information is damaged, or too new for libdw ",
		                       dwfl_version(NULL), NULL);
	}
	return info;
}

static char *split_dwarf_problem(const struct debug_info *info)
{
	const char *package = lbasename(info->package_path);

	if (access(info->package_path, F_OK) != 0)
		return concat("its .dwo files are missing, and so is ", package,
		              ", so inlined calls are not shown", NULL);
	if (strverscmp(dwfl_version(NULL), FIRST_LIBDW_WITH_PACKAGES) < 0)
		return concat("libdw ", dwfl_version(NULL), " is too old for ", package,
		              ", so inlined calls are not shown: keep the .dwo files, or use "
		              "elfutils " FIRST_LIBDW_WITH_PACKAGES " or later",
		              NULL);
	return concat(package, " is damaged or from another build, so inlined calls are not shown",
	              NULL);
}

const char *debug_info_problem(const struct debug_info *info)
{
	return info->problem;
}

Dwarf *debug_info_dwarf(const struct debug_info *info)
{
	return info->dwarf;
}

static void forget_paths(struct debug_info *info)
{
	while (info->paths.count)
		free(info->paths.items[--info->paths.count]);
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	forget_paths(info);
	array_free(&info->paths);
	name_cache_free(&info->names);
	dwarf_index_free(&info->index);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared_dwarf);
	elf_file_close(info->shared_unpacked);
	elf_file_close(info->shared_file);
	elf_file_close(info->unpacked);
	free(info->package_path);
	free(info->problem);
	free(info);
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	const char *text = dwarf_formstring(entry_attribute(die, name, &attribute));

	return text && *text ? text : NULL;
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	if (dwarf_formudata(entry_attribute(die, name, &attribute), &value) != 0)
		return otherwise;
	return value;
}

/* The entry that stands in the namespace or class where the source declared it. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Attribute link;
	Dwarf_Die next;

	for (int i = 0; i < LONGEST_CHAIN; i++) {
		if (!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
		    !dwarf_attr(&die, DW_AT_specification, &link) &&
		    !dwarf_attr(&die, DW_AT_signature, &link))
			break;
		if (!entry_referred_to(&link, &next))
			break;
		die = next;
	}
	return die;
}

static const char *unnamed_scope(Dwarf_Die *scope, const char *member)
{
	if (dwarf_tag(scope) == DW_TAG_namespace)
		return "(anonymous namespace)";
	return strncmp(member, "operator()", strlen("operator()")) == 0 ? "{lambda}"
	                                                                : "{unnamed type}";
}

static const char *linkage_name(Dwarf_Die *die)
{
	const char *name = text_attribute(die, DW_AT_linkage_name);

	return name ? name : text_attribute(die, DW_AT_MIPS_linkage_name);
}

static char *qualified_name(struct debug_info *info, Dwarf_Die die, const char *own_name)
{
	char *name = xstrdup(own_name);
	Dwarf_Die scope;

	for (int i = 0; i < LONGEST_CHAIN && dwarf_index_parent(&info->index, &die, &scope); i++) {
		const char *linkage =
			dwarf_tag(&scope) == DW_TAG_subprogram ? linkage_name(&scope) : NULL;

		die = declaration_of(scope);
		const char *outer = linkage ? name_of_symbol(&info->names, linkage)->function
		                            : text_attribute(&die, DW_AT_name);

		name = reconcat(name, outer ? outer : unnamed_scope(&die, name), "::", name, NULL);
		if (linkage)
			break;
	}
	return name;
}

/* GCC gives no linkage name to what is static, in an unnamed namespace, or made from a lambda. */
static const struct function_name *name_of_function(struct debug_info *info, Dwarf_Die *die)
{
	const char *linkage = linkage_name(die);

	if (linkage)
		return name_of_symbol(&info->names, linkage);
	Dwarf_Die declaration = declaration_of(*die);
	const struct function_name *known = name_cache_find(&info->names, declaration.addr);
	const char *own_name = text_attribute(die, DW_AT_name);

	if (known || !own_name)
		return known;
	return name_cache_keep(&info->names, declaration.addr,
	                       qualified_name(info, declaration, own_name));
}

/* libdw puts the compiler's folder before some names, and leaves others relative to it. */
static struct symbol_location source_line(struct debug_info *info, struct code_unit *unit,
                                          const char *file, Dwarf_Word line, Dwarf_Word column)
{
	struct symbol_location place = { .file_name = file,
		                         .file_path = file,
		                         .column = (uint32_t)column };
	const char *folder = text_attribute(&unit->die, DW_AT_comp_dir);
	const char *main_file = text_attribute(&unit->die, DW_AT_name);

	place.line = file ? (uint32_t)line : 0;
	if (!file || !folder)
		return place;
	size_t length = strlen(folder);

	if (strncmp(file, folder, length) == 0 && file[length] == '/') {
		place.file_name = file + length + 1;
	} else if (*file != '/') {
		char *path = concat(folder, folder[length - 1] == '/' ? "" : "/", file, NULL);

		array_push(&info->paths, path);
		place.file_path = path;
	}
	if (main_file && *main_file == '/')
		place.file_name = place.file_path;
	return place;
}

static struct symbol_location line_at(struct debug_info *info, struct code_unit *unit,
                                      uint64_t address)
{
	Dwarf_Line *row =
		address < unit->sound_lines_from ? NULL : dwarf_getsrc_die(&unit->die, address);
	int line = 0;
	int column = 0;

	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	return source_line(info, unit, dwarf_linesrc(row, NULL, NULL), (Dwarf_Word)line,
	                   (Dwarf_Word)column);
}

static struct symbol_location line_of_call(struct debug_info *info, struct code_unit *unit,
                                           Dwarf_Die *call)
{
	Dwarf_Word number = number_attribute(call, DW_AT_call_file, UINT64_MAX);
	Dwarf_Files *files = NULL;

	dwarf_getsrcfiles(&unit->die, &files, NULL);
	return source_line(info, unit, dwarf_filesrc(files, number, NULL, NULL),
	                   number_attribute(call, DW_AT_call_line, 0),
	                   number_attribute(call, DW_AT_call_column, 0));
}

/* GCC splits a function, inlines the piece back, and records a call from the function's name. */
static bool is_piece_of(Dwarf_Die *call, Dwarf_Die *caller)
{
	return number_attribute(call, DW_AT_call_line, 0) ==
	               number_attribute(call, DW_AT_decl_line, 0) &&
	       number_attribute(call, DW_AT_call_column, 0) ==
	               number_attribute(call, DW_AT_decl_column, 0) &&
	       declaration_of(*call).addr == declaration_of(*caller).addr;
}

static struct symbol_location named(struct debug_info *info, struct symbol_location place,
                                    struct code_scope *scope)
{
	const struct function_name *name = scope ? name_of_function(info, &scope->die) : NULL;

	if (name) {
		place.function = name->function;
		place.symbol = name->symbol;
	}
	return place;
}

size_t debug_info_locate(struct debug_info *info, uint64_t address,
                         struct symbol_location *locations, size_t room)
{
	struct code_unit *unit = dwarf_index_unit_at(&info->index, address);
	size_t count = 0;

	forget_paths(info);
	if (!unit)
		return 0;
	if (unit->lacks_split_part && !info->problem)
		info->problem = split_dwarf_problem(info);
	struct code_scope *scope = code_unit_scope_at(unit, address);
	struct symbol_location place = line_at(info, unit, address);

	for (; scope && scope->caller; scope = &unit->scopes.items[scope->caller - 1]) {
		if (is_piece_of(&scope->die, &unit->scopes.items[scope->caller - 1].die))
			continue;
		if (count < room)
			locations[count] = named(info, place, scope);
		count++;
		place = line_of_call(info, unit, &scope->die);
	}
	if (!scope && !place.file_name)
		return 0;
	if (count < room)
		locations[count] = named(info, place, scope);
	return count + 1;
}
