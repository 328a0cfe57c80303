#include "host/analysis/gate/gated_processes.h"

#include "host/trace/ownership.h"

bool *gated_processes(const struct trace_catalog *catalog, const struct analysis_options *options)
{
	bool *gated = catalog_own_processes(catalog);
	bool any_is_own = memchr(gated, true, catalog->processes.count);

	for (size_t id = 1; id < catalog->processes.count; id++) {
		const struct trace_process *process = &catalog->processes.items[id];

		if (options->only.count)
			gated[id] = process_is_named(process, &options->only);
		else if (!any_is_own)
			gated[id] = true;
		if (process_is_named(process, &options->skip))
			gated[id] = false;
	}
	return gated;
}
