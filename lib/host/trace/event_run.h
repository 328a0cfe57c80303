/*
 * A few allocations and frees in a row, for a stream. They are encoded inline as the recorder reads
 * them, since a list of events between the two would cost as much as either.
 */
#pragma once

#include "host/trace/encoder.h"
#include "host/trace/test_index.h"
#include "host/trace/totals.h"

struct trace_stream;

/* Keep it in a local variable whose address no real call gets. */
struct event_run {
	struct chunk_end end;
	struct trace_totals totals;
	struct test_runs *test_runs;
};

/* For at most RUN_EVENTS calls of that time. The stream takes nothing else until the run's end. */
struct event_run trace_stream_begin_run(struct trace_stream *stream, uint64_t time_us);
void trace_stream_end_run(struct trace_stream *stream, struct event_run run);

/* Of the events from here on. */
static ALWAYS_INLINE void event_run_thread(struct event_run *run, uint32_t thread)
{
	encode_thread(&run->end, thread);
}

/* As in trace_stream_events(), but the event's time, thread and kind are not read. */
static ALWAYS_INLINE void event_run_allocation(struct event_run *run,
                                               const struct trace_event *event)
{
	totals_take(&run->totals, true, event->block.size);
	test_runs_take(run->test_runs, event->block.request);
	encode_allocation(&run->end, event);
}

static ALWAYS_INLINE void event_run_free(struct event_run *run, const struct trace_event *event)
{
	totals_take(&run->totals, false, event->block.size);
	encode_free(&run->end, event);
}
