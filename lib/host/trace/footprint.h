/*
 * Sums up a process's notes on mappings and resident size as they are written. The sums go into the
 * catalog, so a report has them without the events.
 */
#pragma once

#include "host/trace/mapping_table.h"
#include "host/trace/totals.h"
#include "host/util/id_map.h"

struct trace_writer;

struct footprint_tally {
	enum heap_mode mode;
	struct footprint footprint;
	struct mapping_table mappings;
	ARRAY(struct mapping_totals) stacks;
	struct id_map stack_index;        /* by stack + 1: index + 1 */
	struct id_map changed_since_peak; /* by index + 1 */
	uint64_t unwritten_notes;

	/* Time is cut into slices that lengthen with age. Each leaves its highest and its last
	 * point. */
	uint64_t start_us, slice_end_us;
	struct footprint_point highest, last;
	bool has_slice;
	ARRAY(struct footprint_point) unwritten_points;
};

/* The tally must stay where it is. */
void footprint_tally_init(struct footprint_tally *tally, const struct trace_process *process);
void footprint_tally_free(struct footprint_tally *tally);
/* For each note in turn, with the totals of the process's events before it. */
void footprint_tally_take(struct footprint_tally *tally, const struct trace_note *note,
                          uint64_t time_us, const struct trace_totals *totals);
/* Writes the sums if they have changed. Before the end, a long list may wait for more changes. */
void footprint_tally_write(struct footprint_tally *tally, struct trace_writer *writer,
                           uint32_t process, bool is_end);

/* These records replace all earlier ones of the process. */
void footprint_write(struct trace_writer *writer, uint32_t process,
                     const struct footprint *footprint, const struct mapping_totals *stacks,
                     size_t count);

/* Of several processes, the highest. */
void footprint_add(struct footprint *total, const struct footprint *part);
uint64_t footprint_sum_of_parts(const struct footprint *footprint);
