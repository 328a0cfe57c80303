/*
 * The kernel tells what is resident in each area of the address space, but not whose an anonymous
 * area is, and it joins neighbours. An area is shared out by the sizes of what lies in it.
 */
#include "host/record/resident_parts.h"

#include "host/record/snapshot_protocol.h"
#include "host/trace/mapping_table.h"
#include "host/util/proc_maps.h"
#include "shared/system/pages.h"

#include <sys/param.h>
#include <sys/uio.h>

enum {
	MOST_RANGES_READ = 1 << 16 /* the process may have overwritten the end of its list */
};

/* What the runtime has mapped for itself. Empty if we may not read the process's memory. */
static struct mapping_table read_own_pages(const struct process *process)
{
	struct range ranges[256];
	struct iovec local = { ranges, sizeof ranges };
	struct iovec remote = { (void *)process->begin.pages_table, sizeof ranges };
	struct mapping_table table = { 0 };
	size_t at = COUNT_OF(ranges);

	for (size_t count = 0; count < MOST_RANGES_READ; count++, at++) {
		if (at == COUNT_OF(ranges)) {
			if (process_vm_readv((pid_t)process->info.pid, &local, 1, &remote, 1, 0) !=
			    sizeof ranges)
				break;
			remote.iov_base = (char *)remote.iov_base + sizeof ranges;
			at = 0;
		}
		if (ranges[at].start >= ranges[at].end)
			break;
		mapping_table_take(
			&table,
			&(struct trace_note){ NOTE_MMAP,
		                              .mapping = { ranges[at].start,
		                                           ranges[at].end - ranges[at].start } });
	}
	return table;
}

static bool is_heaptraces_file(const struct memory_area *area, const struct session *session)
{
	return strstr(area->name, "/libheaptrace") || strstr(area->name, SESSION_MEMORY_PREFIX) ||
	       (*session->decoder_path && strstr(area->name, "/libZydis"));
}

static uint64_t share_of(const struct memory_area *area, const struct mapping_table *table)
{
	uint64_t size = area->end - area->start;

	return (uint64_t)((__uint128_t)area->resident_bytes *
	                  mapping_table_overlap(table, area->start, size) / size);
}

/* Whose the anonymous area is, where it is neither the program's mapping nor the runtime's. */
static enum resident_part owner_of(const struct process *process, const struct session *session,
                                   const struct mapping_table *own_pages,
                                   const struct memory_areas *areas, const struct memory_area *area)
{
	const struct memory_area *below = area > areas->all.items ? area - 1 : area;

	/* The debug heap does not move the break, so the program has. */
	if (strcmp(area->name, "[heap]") == 0)
		return process->info.mode == MODE_DEBUG ? RESIDENT_MAPPINGS : RESIDENT_ALLOCATOR;
	/* A module's zeroed globals follow those that come from its file. */
	if (below->is_file && !below->is_shared && below->protection & PROT_WRITE &&
	    below->end == area->start)
		return is_heaptraces_file(below, session) ? RESIDENT_HEAPTRACE
		                                          : RESIDENT_STACKS_AND_GLOBALS;
	bool is_above_fence = below->end - below->start == PAGE_BYTES &&
	                      mapping_table_overlap(own_pages, below->start - 1, 1);

	return memory_area_is_stack(areas, area) && !is_above_fence ? RESIDENT_STACKS_AND_GLOBALS
	                                                            : RESIDENT_ALLOCATOR;
}

bool resident_parts_measure(const struct process *process, const struct session *session,
                            struct resident_sample *sample)
{
	struct memory_areas areas = memory_areas_read((pid_t)process->info.pid, "smaps");
	struct mapping_table own_pages = read_own_pages(process);
	uint64_t *parts = sample->parts;
	uint64_t sum = 0;

	for (size_t i = 0; i < areas.all.count; i++) {
		const struct memory_area *area = &areas.all.items[i];

		if (!area->resident_bytes)
			continue;
		uint64_t mapped = share_of(area, trace_stream_mappings(process->stream));
		uint64_t rest = area->resident_bytes - mapped;
		uint64_t own = is_heaptraces_file(area, session)
		                       ? rest
		                       : MIN(rest, share_of(area, &own_pages));

		sum += area->resident_bytes;
		parts[RESIDENT_MAPPINGS] += mapped;
		parts[RESIDENT_HEAPTRACE] += own;
		rest -= own;
		uint64_t anonymous = MIN(rest, area->anonymous_bytes);

		parts[RESIDENT_FILES] += rest - anonymous;
		parts[area->is_file ? RESIDENT_STACKS_AND_GLOBALS
		                    : owner_of(process, session, &own_pages, &areas, area)] +=
			anonymous;
	}
	mapping_table_free(&own_pages);
	memory_areas_free(&areas);
	sample->has_older_blocks = process->info.forked || process->is_attached;
	sample->bytes = sum ? sum : sample->bytes;
	return sum;
}
