#include "host/record/resident.h"

#include "host/record/resident_parts.h"
#include "host/record/tree.h"
#include "host/util/proc_text.h"
#include "shared/system/kernel.h"

#include <sys/param.h>

enum {
	SHORTEST_INTERVAL_US = 10000,
	LONGEST_INTERVAL_US = 1000000,
	SAMPLES_PER_AGE = 64,
	/* A sample that differs from the last by less than this part of it is not written. */
	NOTABLE_CHANGE = 128,
	/* The kernel walks all pages to tell the parts, so that gets this part of the time. */
	PARTS_TIME_SHARE = 100,
	/* A small process is worth that time once it is this old. */
	PARTS_LEAST_AGE_US = 100000
};

static uint64_t status_bytes(const char *status, const char *name)
{
	return strtoull(proc_status_field(status, name), NULL, 10) << 10;
}

static bool differs(uint64_t bytes, uint64_t earlier)
{
	return MAX(bytes, earlier) - MIN(bytes, earlier) > earlier / NOTABLE_CHANGE;
}

static bool has_grown(const struct resident_sampling *sampling, uint64_t bytes, unsigned by_one_in)
{
	return bytes > sampling->parted_bytes + sampling->parted_bytes / by_one_in;
}

/*
 * Only the parts of the biggest sample are shown. A walk after each doubling costs little beside
 * the faults that brought the pages in; any other needs a size that has settled, and spare time.
 */
static bool wants_parts(const struct recorder *recorder, const struct process *process,
                        uint64_t bytes)
{
	const struct resident_sampling *sampling = &process->resident;
	bool is_young = recorder->time_us < process->info.start_us + PARTS_LEAST_AGE_US;

	/* A helper has its arguments left out. A small process that ends does not wait for us. */
	if (process->begin.pid_is_foreign || !process->wrote_arguments ||
	    (bytes < RESIDENT_BYTES_WORTH_PARTS && (is_young || sampling->is_over)))
		return false;
	if (has_grown(sampling, bytes, sampling->is_over ? 8 : 1))
		return true;
	return has_grown(sampling, bytes, 32) && !differs(bytes, sampling->last_bytes) &&
	       recorder->resident_parts_us <= recorder->time_us / PARTS_TIME_SHARE;
}

static bool measure_parts(struct recorder *recorder, struct process *process,
                          struct resident_sample *sample)
{
	uint64_t began_ns = kernel_nanoseconds();
	bool is_measured = resident_parts_measure(process, recorder->server.session, sample);

	recorder->resident_parts_us += (kernel_nanoseconds() - began_ns) / 1000;
	process->resident.parted_bytes = sample->bytes;
	return is_measured;
}

static void take_sample(struct recorder *recorder, struct process *process, uint64_t bytes,
                        uint64_t peak_bytes)
{
	struct resident_sampling *sampling = &process->resident;
	struct trace_note note = { NOTE_RESIDENT,
		                   .resident = { LOG_VALUE(bytes), LOG_VALUE(peak_bytes) } };

	if (!bytes || !takes_events(process))
		return;
	bool has_parts = wants_parts(recorder, process, bytes) &&
	                 measure_parts(recorder, process, &note.resident);

	if (has_parts || sampling->is_over || differs(bytes, sampling->last_bytes) ||
	    differs(peak_bytes, sampling->last_peak_bytes)) {
		sampling->last_bytes = bytes;
		sampling->last_peak_bytes = peak_bytes;
		recorder_note(recorder, process, NULL, &note);
	}
}

void resident_sample(struct recorder *recorder, struct process *process)
{
	/* In the middle of an exec, the pid may already stand for the next program. */
	if (!takes_events(process) || process->begin.pid_is_foreign ||
	    tree_launch_of(recorder, process->info.pid))
		return;
	char *status = proc_text("/proc/%u/status", process->info.pid);

	take_sample(recorder, process, status_bytes(status, "VmRSS"),
	            status_bytes(status, "VmHWM"));
	free(status);
}

void resident_take_last(struct recorder *recorder, struct process *process,
                        const struct resident_message *message)
{
	process->resident.is_over = true;
	take_sample(recorder, process, message->bytes, message->peak_bytes);
}

void resident_poll(struct recorder *recorder)
{
	for (size_t i = 0; i < recorder->processes.count; i++) {
		struct process *process = recorder->processes.items[i];
		uint64_t last_us = MAX(process->resident.last_us, process->info.start_us);
		uint64_t interval_us = (last_us - process->info.start_us) / SAMPLES_PER_AGE;
		/* Many processes share the time that one would get. */
		uint64_t shortest_us = SHORTEST_INTERVAL_US * recorder->processes.count;

		interval_us = MAX(MIN(interval_us, (uint64_t)LONGEST_INTERVAL_US), shortest_us);
		if (process->resident.is_over || recorder->time_us < last_us + interval_us)
			continue;
		process->resident.last_us = recorder->time_us;
		resident_sample(recorder, process);
	}
}
