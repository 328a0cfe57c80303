#include "host/record/drain_round.h"

#include "host/record/drain.h"
#include "host/util/worker_thread.h"

#include <sys/param.h>

enum {
	/* Waking a thread takes as long as draining a few thousand entries. */
	ENTRIES_PER_HELPER = RING_ENTRIES / 2
};

struct busy_processes {
	struct recorder *recorder;
	uint64_t limit;
	ARRAY(struct process *) list;
	_Atomic size_t taken;
};

static void drain_one(void *context, size_t index)
{
	struct busy_processes *busy = context;
	struct process *process = busy->list.items[index];
	struct drained drained = drain_own_entries(busy->recorder, process, busy->limit);

	busy->taken += drained.count;
	process->is_drained = !drained.has_stopped_early;
}

/* Does nothing unless one thread would fall behind. */
static size_t drain_in_parallel(struct recorder *recorder, uint64_t limit)
{
	struct busy_processes busy = { recorder, limit, .taken = 0 };
	size_t total = 0;
	size_t largest = 0;

	for (size_t i = 0; i < recorder->processes.count; i++) {
		struct process *process = recorder->processes.items[i];
		size_t backlog = takes_events(process) ? drain_backlog(process) : 0;

		if (backlog)
			array_push(&busy.list, process);
		total += backlog;
		largest = MAX(largest, backlog);
	}
	size_t helpers = (total - largest) / ENTRIES_PER_HELPER;

	if (helpers && (helpers = MIN(helpers, MIN(busy.list.count, usable_processors()) - 1)))
		worker_pool_run(recorder->drain_helpers,
		                (struct job_range){ drain_one, &busy, busy.list.count }, helpers);
	array_free(&busy.list);
	return busy.taken;
}

size_t drain_round(struct recorder *recorder, uint64_t limit)
{
	size_t taken = drain_in_parallel(recorder, limit);

	/* In order of their numbers, so that a fork or an exec is known before the process it
	 * begins. */
	for (size_t i = 0; i < recorder->processes.count; i++) {
		struct process *process = recorder->processes.items[i];

		if (!process->is_drained)
			taken += drain_process(recorder, process, limit);
		process->is_drained = false;
	}
	return taken;
}
