#include "host/record/debuggers.h"

#include "host/util/proc_text.h"
#include "shared/session/program.h"

#include <sys/param.h>

enum {
	SEARCH_INTERVAL_US = 200000,
	/* Each costs a read of /proc. More than these take turns. */
	PROCESSES_PER_SEARCH = 64
};

static bool has_debugger(uint32_t pid)
{
	uint64_t tracer = proc_status_number((pid_t)pid, "TracerPid");

	if (!tracer)
		return false;
	char *name = proc_text("/proc/%u/comm", (unsigned)tracer);
	bool is_debugger = program_is_debugger(name);

	free(name);
	return is_debugger;
}

void debuggers_poll(struct recorder *recorder)
{
	size_t count = recorder->processes.count;

	if (recorder->time_us < recorder->next_debugger_search_us ||
	    recorder_initial_accesses(recorder) != ACCESSES_UNCHECKED)
		return;
	recorder->next_debugger_search_us = recorder->time_us + SEARCH_INTERVAL_US;
	for (size_t i = 0; i < MIN(count, (size_t)PROCESSES_PER_SEARCH); i++) {
		const struct process *process =
			recorder->processes.items[recorder->debugger_search_position++ % count];

		/* The session names one at a time. The next search goes on after it. */
		if (process->phase == PHASE_RUNNING && !process->begin.pid_is_foreign &&
		    has_debugger(process->info.pid)) {
			recorder->server.session->debugged_process = process->number;
			return;
		}
	}
}
