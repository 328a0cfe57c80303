#include "host/analysis/gate/death_tests.h"

#include "host/util/hash.h"
#include "host/util/id_map.h"

static uint64_t death_key(uint32_t parent, uint32_t pid, uint32_t signal)
{
	return hash_number(hash_number(hash_number(0, parent), pid), signal);
}

/* Past the images that the child itself ran before an exec. */
static uint32_t parent_of(const struct trace_catalog *catalog, const struct trace_process *child)
{
	uint32_t id = child->parent;

	while (id && catalog->processes.items[id].pid == child->pid)
		id = catalog->processes.items[id].parent;
	return id;
}

bool *expected_deaths(const struct trace_catalog *catalog)
{
	bool *is_expected = xcalloc(catalog->processes.count, sizeof *is_expected);
	struct id_map reaped = { 0 };

	/* A parent comes before its children. */
	for (uint32_t id = 1; id < catalog->processes.count; id++) {
		const struct trace_process *process = &catalog->processes.items[id];
		uint32_t parent = parent_of(catalog, process);
		const char *program = catalog->processes.items[parent].executable;

		is_expected[id] =
			process->own_signal && program && process->executable &&
			strcmp(program, process->executable) == 0 &&
			id_map_find(&reaped, death_key(parent, process->pid, process->own_signal));
		if (process->ending != ENDING_EXIT || process->status != 0)
			continue;
		for (size_t i = 0; i < process->reaped.count; i++)
			id_map_slot(&reaped, death_key(id, process->reaped.items[i].pid,
			                               process->reaped.items[i].signal));
	}
	id_map_free(&reaped);
	return is_expected;
}
