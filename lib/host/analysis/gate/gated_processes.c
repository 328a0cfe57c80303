#include "host/analysis/gate/gated_processes.h"

#include "shared/base/system_path.h"

#include <fnmatch.h>

static bool loads_own_code(const struct trace_catalog *catalog, const struct trace_process *process)
{
	if (process->executable ? !path_is_system(process->executable) : !process->modules.count)
		return true;
	for (size_t i = 0; i < process->modules.count; i++) {
		const char *path = catalog->modules.items[process->modules.items[i]].path;

		/* The kernel's vDSO has a name, but no path. */
		if (path && strchr(path, '/') && !path_is_system(path))
			return true;
	}
	return false;
}

static bool is_named(const struct trace_process *process, const char *const *globs, size_t count)
{
	const char *names[] = { process->executable,
		                process->command.count ? process->command.items[0] : NULL };

	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < COUNT_OF(names); j++)
			if (names[j] && (fnmatch(globs[i], names[j], 0) == 0 ||
			                 fnmatch(globs[i], lbasename(names[j]), 0) == 0))
				return true;
	return false;
}

bool *gated_processes(const struct trace_catalog *catalog, const struct analysis_options *options)
{
	bool *gated = xcalloc(catalog->processes.count, sizeof *gated);
	bool any_is_own = false;

	for (size_t id = 1; id < catalog->processes.count; id++) {
		const struct trace_process *process = &catalog->processes.items[id];

		gated[id] = loads_own_code(catalog, process) ||
		            (process->forked && gated[process->parent]);
		any_is_own |= gated[id];
	}
	for (size_t id = 1; id < catalog->processes.count; id++) {
		const struct trace_process *process = &catalog->processes.items[id];

		if (options->only.count)
			gated[id] = is_named(process, options->only.items, options->only.count);
		else if (!any_is_own)
			gated[id] = true;
		if (is_named(process, options->skip.items, options->skip.count))
			gated[id] = false;
	}
	return gated;
}
