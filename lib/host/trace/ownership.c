#include "host/trace/ownership.h"

#include "shared/base/compiler.h"
#include "shared/base/system_path.h"

#include <fnmatch.h>

const char *catalog_working_folder(const struct trace_catalog *catalog)
{
	/* A first program that could not be recorded has not told its folder. */
	for (size_t id = 1; id < catalog->processes.count; id++)
		if (catalog->processes.items[id].directory)
			return catalog->processes.items[id].directory;
	return NULL;
}

static bool loads_own_code(const struct trace_catalog *catalog, const struct trace_process *process,
                           const char *folder)
{
	if (process->executable ? path_is_own(process->executable, folder)
	                        : !process->modules.count)
		return true;
	for (size_t i = 0; i < process->modules.count; i++) {
		const char *path = catalog->modules.items[process->modules.items[i]].path;

		/* The kernel's vDSO has a name, but no path. */
		if (path && strchr(path, '/') && path_is_own(path, folder))
			return true;
	}
	return false;
}

bool *catalog_own_processes(const struct trace_catalog *catalog)
{
	bool *is_own = xcalloc(catalog->processes.count, sizeof *is_own);
	const char *folder = catalog_working_folder(catalog);

	for (size_t id = 1; id < catalog->processes.count; id++) {
		const struct trace_process *process = &catalog->processes.items[id];

		is_own[id] = loads_own_code(catalog, process, folder) ||
		             (process->forked && is_own[process->parent]);
	}
	return is_own;
}

bool process_is_named(const struct trace_process *process, const text_array *globs)
{
	const char *names[] = { process->executable,
		                process->command.count ? process->command.items[0] : NULL };

	for (size_t i = 0; i < globs->count; i++)
		for (size_t j = 0; j < COUNT_OF(names); j++)
			if (names[j] && (fnmatch(globs->items[i], names[j], 0) == 0 ||
			                 fnmatch(globs->items[i], lbasename(names[j]), 0) == 0))
				return true;
	return false;
}
