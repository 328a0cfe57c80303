#include "host/attach/target.h"

#include "host/attach/refusal.h"
#include "host/attach/thread_state.h"
#include "host/util/proc_maps.h"
#include "host/util/text.h"
#include "shared/session/attach_request.h"
#include "shared/system/glibc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/*
 * A path may name another file for us than for the process. libdw reads a deleted file's module
 * from the process's memory instead, which is right in any case.
 */
static int find_elf(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                    char **path, Elf **elf)
{
	const struct target *target = *data;
	char *theirs = xasprintf("/proc/%d/root%s", target->pid, name);
	char *deleted = concat(name, " (deleted)", NULL);
	struct stat our_file;
	struct stat their_file;
	bool differs = *name == '/' && stat(theirs, &their_file) == 0 &&
	               (stat(name, &our_file) != 0 || our_file.st_ino != their_file.st_ino ||
	                our_file.st_dev != their_file.st_dev);
	int fd = dwfl_linux_proc_find_elf(module, data, differs ? deleted : name, base, path, elf);

	free(deleted);
	free(theirs);
	return fd;
}

/* NOLINTBEGIN(readability-non-const-parameter): libdw gives the type */
static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *path, const char *link, GElf_Word crc, char **found)
{
	(void)module, (void)data, (void)name, (void)base, (void)path, (void)link, (void)crc,
		(void)found;
	return -1;
}
/* NOLINTEND(readability-non-const-parameter) */

static const Dwfl_Callbacks callbacks = { .find_elf = find_elf,
	                                  .find_debuginfo = find_no_debug_file };

static int adopt_module(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                        void *target)
{
	(void)module, (void)name, (void)base;
	*data = target;
	return DWARF_CB_OK;
}

void target_refresh(struct target *target)
{
	dwfl_report_begin(target->modules);
	dwfl_linux_proc_report(target->modules, target->pid);
	dwfl_report_end(target->modules, NULL, NULL);
	dwfl_getmodules(target->modules, adopt_module, target, 0);
}

static struct range find_symbol(Dwfl_Module *module, const char *name)
{
	int count = dwfl_module_getsymtab(module);
	size_t length = strlen(name);

	for (int i = count > 0 ? dwfl_module_getsymtab_first_global(module) : 0; i < count; i++) {
		GElf_Sym symbol;
		GElf_Addr address;
		const char *found =
			dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);

		if (found && symbol.st_shndx != SHN_UNDEF && strncmp(found, name, length) == 0 &&
		    (!found[length] || found[length] == '@'))
			return (struct range){ address, address + symbol.st_size };
	}
	return (struct range){ 0 };
}

uint64_t target_symbol(Dwfl_Module *module, const char *name)
{
	return find_symbol(module, name).start;
}

static uint64_t find_signal_return(const struct target *target, const struct memory_area *area)
{
	size_t size = area->end - area->start;
	char *code = xmalloc(size);
	const char *found =
		pread(target->memory, code, size, (off_t)area->start) == (ssize_t)size
			? memmem(code, size, signal_return_code, signal_return_code_size)
			: NULL;
	uint64_t address = found ? area->start + (uint64_t)(found - code) : 0;

	free(code);
	return address;
}

/* Before glibc 2.34 the last two are libraries of their own. */
static bool is_beside_libc(const char *name)
{
	return strcmp(name, "[vdso]") == 0 || starts_with(lbasename(name), "libpthread") ||
	       starts_with(lbasename(name), "libdl.") || starts_with(lbasename(name), "libdl-");
}

/* NULL, or why the process cannot be attached to. */
static const char *survey_code(struct target *target, const struct memory_area *area,
                               const char *executable)
{
	Dwfl_Module *module = dwfl_addrmodule(target->modules, area->start);
	struct range code = { area->start, area->end };

	if (!module)
		return NULL;
	const char *name = lbasename(area->name);
	bool has_malloc = target_symbol(module, "malloc");
	bool is_libc = (starts_with(name, "libc.") || starts_with(name, "libc-")) &&
	               target_symbol(module, "gnu_get_libc_version");
	uint64_t entry = target_symbol(module, ATTACH_FUNCTION);

	if (has_malloc && starts_with(name, "libheaptrace"))
		return "heaptrace has run in it from its start; use heaptrace snapshot";
	if (is_libc || is_beside_libc(area->name)) {
		array_push(&target->libc_code, code);
		if (!target->signal_return)
			target->signal_return = find_signal_return(target, area);
		if (is_libc && !target->libc)
			target->libc = module;
	} else if (target_symbol(module, GLIBC_LOADER_SYMBOL)) {
		array_push(&target->busy_code, code);
		target->loader_state = find_symbol(module, GLIBC_LOADER_SYMBOL);
	} else if (has_malloc && strcmp(area->name, executable) == 0) {
		return "its executable has a malloc of its own, whose calls cannot be seen; link "
		       "the "
		       "allocator and the C library as shared libraries";
	} else if (has_malloc || entry) {
		array_push(&target->busy_code, code);
		target->entry = entry ? entry : target->entry;
	}
	return NULL;
}

bool target_survey(struct target *target, struct failure *failure)
{
	struct memory_areas areas = memory_areas_read(target->pid, "maps");
	char *link = xasprintf("/proc/%d/exe", target->pid);
	char executable[PATH_MAX] = "";
	const char *obstacle = NULL;

	if (readlink(link, executable, sizeof executable - 1) < 0)
		obstacle = "it runs no program";
	target_refresh(target);
	target->libc = NULL;
	target->busy_code.count = target->libc_code.count = 0;
	for (size_t i = 0; i < areas.all.count && !obstacle; i++)
		if (areas.all.items[i].protection & PROT_EXEC)
			obstacle = survey_code(target, &areas.all.items[i], executable);
	if (!obstacle && (!target->libc || !target->loader_state.start || !target->signal_return))
		obstacle = "it is not a program for this processor that links glibc as a shared "
			   "library";
	free(link);
	memory_areas_free(&areas);
	return !obstacle || refusal_set(target->pid, obstacle, failure);
}

bool target_open(struct target *target, pid_t pid, bool ignores_seccomp, struct failure *failure)
{
	*target = (struct target){ .pid = pid, .memory = -1 };
	if (!refusal_check_status(pid, ignores_seccomp, failure))
		return false;
	char *path = xasprintf("/proc/%d/mem", pid);

	target->memory = open(path, O_RDWR | O_CLOEXEC);
	int error = errno;

	free(path);
	if (target->memory < 0)
		return refusal_explain_denial(pid, error, failure);
	target->modules = dwfl_begin(&callbacks);
	target_refresh(target);
	dwfl_linux_proc_attach(target->modules, pid, true);
	return target_survey(target, failure);
}

void target_close(struct target *target)
{
	if (target->memory >= 0)
		close(target->memory);
	dwfl_end(target->modules);
	array_free(&target->busy_code);
	array_free(&target->libc_code);
}

/* The descriptor stays with the address space that it was opened on. */
bool target_is_unchanged(const struct target *target)
{
	char byte;

	return pread(target->memory, &byte, 1, (off_t)target->signal_return) == 1;
}
