#include "host/trace/footprint.h"

#include "host/trace/writer_private.h"
#include "shared/base/compiler.h"

#include <sys/param.h>

enum {
	STACKS_WRITTEN_PER_NOTE = 64,
	SLICES_PER_AGE = 64,
	SHORTEST_SLICE_US = 1000
};

uint64_t footprint_sum_of_parts(const struct footprint *footprint)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < FOOTPRINT_PARTS; i++)
		sum += footprint->parts[i];
	return sum;
}

void footprint_add(struct footprint *total, const struct footprint *part)
{
	total->peak_mapped_bytes = MAX(total->peak_mapped_bytes, part->peak_mapped_bytes);
	total->peak_rss_bytes = MAX(total->peak_rss_bytes, part->peak_rss_bytes);
	if (footprint_sum_of_parts(part) > footprint_sum_of_parts(total))
		memcpy(total->parts, part->parts, sizeof total->parts);
}

static struct footprint footprint_of_sample(const struct resident_sample *sample,
                                            enum heap_mode mode, uint64_t live_bytes)
{
	const uint64_t *parts = sample->parts;
	/* A block that the program has not touched is not resident. */
	uint64_t blocks = MIN(live_bytes, parts[RESIDENT_ALLOCATOR]);
	struct footprint footprint = {
		.peak_rss_bytes = MAX(sample->peak_bytes, sample->bytes),
		.parts = { [FOOTPRINT_BLOCKS] = blocks,
		           [FOOTPRINT_MAPPINGS] = parts[RESIDENT_MAPPINGS],
		           [FOOTPRINT_FILES] = parts[RESIDENT_FILES],
		           [FOOTPRINT_STACKS_AND_GLOBALS] = parts[RESIDENT_STACKS_AND_GLOBALS],
		           [FOOTPRINT_HEAPTRACE] = parts[RESIDENT_HEAPTRACE] },
	};
	enum footprint_part rest = mode == MODE_DEBUG ? FOOTPRINT_HEAPTRACE : FOOTPRINT_SLACK;

	footprint.parts[sample->has_older_blocks ? FOOTPRINT_OLDER_BLOCKS : rest] +=
		parts[RESIDENT_ALLOCATOR] - blocks;
	return footprint;
}

/* The stack's totals, for a change to its live bytes. */
static struct mapping_totals *totals_to_change(struct footprint_tally *tally, uint32_t stack)
{
	uint64_t *number = id_map_slot(&tally->stack_index, (uint64_t)stack + 1);

	if (!*number) {
		array_push(&tally->stacks, (struct mapping_totals){ .stack = stack });
		*number = tally->stacks.count;
	}
	*id_map_slot(&tally->changed_since_peak, *number) = true;
	return &tally->stacks.items[*number - 1];
}

static void count_unmapped(void *tally, uint32_t stack, uint64_t size)
{
	totals_to_change(tally, stack)->live_bytes -= size;
}

static void reach_peak(struct footprint_tally *tally)
{
	struct id_map *changed = &tally->changed_since_peak;

	tally->footprint.peak_mapped_bytes = tally->mappings.bytes;
	for (size_t i = 0; i < changed->capacity; i++) {
		if (!changed->entries[i].key)
			continue;
		struct mapping_totals *totals = &tally->stacks.items[changed->entries[i].key - 1];

		totals->peak_bytes = totals->live_bytes;
	}
	id_map_free(changed);
}

static void take_mapping(struct footprint_tally *tally, const struct trace_note *note)
{
	mapping_table_take(&tally->mappings, note);
	if (note->kind == NOTE_MUNMAP)
		return;
	struct mapping_totals *totals = totals_to_change(tally, note->mapping.stack);

	totals->calls++;
	totals->mapped_bytes += note->mapping.size;
	totals->live_bytes += note->mapping.size;
	if (tally->mappings.bytes > tally->footprint.peak_mapped_bytes)
		reach_peak(tally);
}

static void close_slice(struct footprint_tally *tally)
{
	if (!tally->has_slice)
		return;
	array_push(&tally->unwritten_points, tally->highest);
	if (tally->last.mapped_bytes != tally->highest.mapped_bytes ||
	    tally->last.resident_bytes != tally->highest.resident_bytes)
		array_push(&tally->unwritten_points, tally->last);
	tally->has_slice = false;
}

static void add_point(struct footprint_tally *tally, struct footprint_point point)
{
	if (point.time_us >= tally->slice_end_us)
		close_slice(tally);
	if (!tally->has_slice) {
		uint64_t age_us = point.time_us - MIN(point.time_us, tally->start_us);

		tally->slice_end_us = point.time_us + age_us / SLICES_PER_AGE + SHORTEST_SLICE_US;
		tally->highest = point;
		tally->has_slice = true;
	}
	tally->highest.mapped_bytes = MAX(tally->highest.mapped_bytes, point.mapped_bytes);
	tally->highest.resident_bytes = MAX(tally->highest.resident_bytes, point.resident_bytes);
	tally->last = point;
}

static void take_sample(struct footprint_tally *tally, const struct resident_sample *sample,
                        struct footprint_point point, uint64_t live_bytes)
{
	struct footprint before = tally->footprint;
	struct footprint now = footprint_of_sample(sample, tally->mode, live_bytes);

	footprint_add(&tally->footprint, &now);
	tally->unwritten_notes += memcmp(&before, &tally->footprint, sizeof before) != 0;
	/* A new peak may have come and gone since the last sample. */
	if (now.peak_rss_bytes > before.peak_rss_bytes) {
		point.resident_bytes = now.peak_rss_bytes;
		add_point(tally, point);
	}
	point.resident_bytes = sample->bytes;
	add_point(tally, point);
}

void footprint_tally_take(struct footprint_tally *tally, const struct trace_note *note,
                          uint64_t time_us, const struct trace_totals *totals)
{
	struct footprint_point point = tally->last;

	point.time_us = MAX(time_us, point.time_us);
	point.events = totals_events(totals);
	if (note->kind == NOTE_RESIDENT) {
		take_sample(tally, &note->resident, point, totals->live_bytes);
	} else if (note_is_of_mapping(note)) {
		take_mapping(tally, note);
		tally->unwritten_notes++;
		point.mapped_bytes = tally->mappings.bytes;
		add_point(tally, point);
	}
}

void footprint_write(struct trace_writer *writer, uint32_t process,
                     const struct footprint *footprint, const struct mapping_totals *stacks,
                     size_t count)
{
	uint64_t peaks[2 + FOOTPRINT_PARTS] = { footprint->peak_mapped_bytes,
		                                footprint->peak_rss_bytes };

	memcpy(peaks + 2, footprint->parts, sizeof footprint->parts);
	writer_add_sized(writer, RECORD_FOOTPRINT, process, peaks, COUNT_OF(peaks), NULL);
	for (const struct mapping_totals *totals = stacks; count--; totals++) {
		const uint64_t numbers[] = { totals->stack, totals->calls, totals->mapped_bytes,
			                     totals->peak_bytes, totals->live_bytes };

		writer_add_sized(writer, RECORD_MAPPING_TOTALS, process, numbers, COUNT_OF(numbers),
		                 NULL);
	}
}

void footprint_tally_write(struct footprint_tally *tally, struct trace_writer *writer,
                           uint32_t process, bool is_end)
{
	if (is_end)
		close_slice(tally);
	for (size_t i = 0; i < tally->unwritten_points.count; i++) {
		const struct footprint_point *point = &tally->unwritten_points.items[i];
		const uint64_t numbers[] = { point->time_us, point->events, point->mapped_bytes,
			                     point->resident_bytes };

		writer_add_sized(writer, RECORD_FOOTPRINT_POINT, process, numbers,
		                 COUNT_OF(numbers), NULL);
	}
	tally->unwritten_points.count = 0;
	if (!tally->unwritten_notes ||
	    (!is_end && tally->stacks.count > tally->unwritten_notes * STACKS_WRITTEN_PER_NOTE))
		return;
	footprint_write(writer, process, &tally->footprint, tally->stacks.items,
	                tally->stacks.count);
	tally->unwritten_notes = 0;
}

void footprint_tally_init(struct footprint_tally *tally, const struct trace_process *process)
{
	*tally = (struct footprint_tally){ .mode = process->mode,
		                           .start_us = process->start_us,
		                           .mappings = { .on_unmapped = count_unmapped,
		                                         .context = tally } };
}

void footprint_tally_free(struct footprint_tally *tally)
{
	mapping_table_free(&tally->mappings);
	array_free(&tally->stacks);
	array_free(&tally->unwritten_points);
	id_map_free(&tally->stack_index);
	id_map_free(&tally->changed_since_peak);
}
