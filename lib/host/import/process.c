#include "host/import/process.h"

void import_process_init(struct import_process *process, struct trace_writer *writer,
                         struct import_summary *summary)
{
	*process = (struct import_process){
		.writer = writer,
		.summary = summary,
		.description = { .mode = MODE_IMPORTED, .ending = ENDING_EXIT },
		.thread = 1,
	};
	block_table_init(&process->blocks);
}

struct trace_stream *import_process_stream(struct import_process *process)
{
	if (!process->stream)
		process->stream = trace_stream_begin(process->writer, &process->description);
	return process->stream;
}

static void send_events(struct import_process *process)
{
	trace_stream_events(import_process_stream(process), process->events, process->event_count);
	process->event_count = 0;
}

void import_process_end(struct import_process *process, const char *gap)
{
	send_events(process);
	if (gap)
		trace_stream_gap(process->stream, gap);
	if (!process->description.end_us)
		process->description.end_us = process->time_us;
	trace_stream_end(process->stream, &process->description);
	process->stream = NULL;
}

void import_process_free(struct import_process *process)
{
	block_table_free(&process->blocks);
	id_map_free(&process->requests);
}

/* A batch never ends on a free while an allocation may still join it. */
static struct trace_event *add_event(struct import_process *process, enum event_kind kind,
                                     const struct import_call *call)
{
	if (unlikely(process->event_count >= IMPORT_BATCH + (size_t)(kind == EVENT_ALLOC)))
		send_events(process);
	struct trace_event *event = &process->events[process->event_count++];

	event->time_us = process->time_us;
	event->thread = process->thread;
	event->call_stack = call->stack;
	event->kind = kind;
	event->call = call->call;
	event->alignment_log2 = call->alignment_log2;
	event->resized = false;
	return event;
}

void import_untracked(struct import_process *process, enum event_kind kind,
                      const struct import_call *call)
{
	struct trace_event *event = add_event(process, kind, call);

	event->block.request = call->request;
	event->block.address = call->address;
	event->block.size = call->size;
	++*(kind == EVENT_ALLOC ? &process->summary->allocations : &process->summary->frees);
}

bool import_release(struct import_process *process, const struct import_call *call)
{
	uint64_t request = call->request;
	struct trace_block block;

	if (!request && call->address)
		id_map_take(&process->requests, call->address, &request);
	if (!request || !block_table_take(&process->blocks, request, &block)) {
		process->summary->foreign_frees++;
		import_note(process,
		            &(struct trace_note){ .kind = NOTE_FOREIGN_FREE,
		                                  .foreign_free = { call->address, call->stack } });
		return false;
	}
	if (call->request && import_is_live(process, block.address) &&
	    *id_map_find(&process->requests, block.address) == request)
		id_map_take(&process->requests, block.address, &request);
	add_event(process, EVENT_FREE, call)->block = block;
	process->summary->frees++;
	return true;
}

/* Threads can log out of order, and a log can miss a free. */
static void vacate(struct import_process *process, const struct import_call *call)
{
	if (call->request || !import_is_live(process, call->address))
		return;
	process->summary->implied_frees++;
	import_release(process,
	               &(struct import_call){ .address = call->address, .call = CALL_FREE });
}

uint64_t import_allocate(struct import_process *process, const struct import_call *call)
{
	struct trace_block block = { .request = call->request ? call->request
		                                              : process->last_request + 1,
		                     .address = call->address,
		                     .size = call->size };

	vacate(process, call);
	if (block.request > process->last_request)
		process->last_request = block.request;
	if (block.address)
		*id_map_slot(&process->requests, block.address) = block.request;
	block_table_add(&process->blocks, &block);
	add_event(process, EVENT_ALLOC, call)->block = block;
	process->summary->allocations++;
	return block.request;
}

void import_join_resize(struct import_process *process)
{
	if (process->event_count < 2)
		return;
	struct trace_event *pair = &process->events[process->event_count - 2];

	if (pair[0].kind == EVENT_FREE && pair[1].kind == EVENT_ALLOC)
		pair[0].resized = pair[1].resized = true;
}

uint64_t import_resize(struct import_process *process, const struct import_call *old,
                       const struct import_call *call)
{
	if (!old->request && call->address != old->address)
		vacate(process, call);
	bool was_live = import_release(process, old);
	uint64_t request = import_allocate(process, call);

	if (was_live)
		import_join_resize(process);
	return request;
}

void import_failed(struct import_process *process, const struct import_call *call)
{
	import_note(process,
	            &(struct trace_note){ .kind = NOTE_FAILED,
	                                  .failed = { call->size, call->request, call->stack } });
}

void import_note(struct import_process *process, const struct trace_note *note)
{
	send_events(process);
	trace_stream_note(process->stream, process->thread, process->time_us, note);
}

bool import_set_alignment(struct import_call *call, uint64_t alignment)
{
	call->alignment_log2 = alignment < 2 ? 0 : (uint8_t)(64 - __builtin_clzll(alignment - 1));
	return call->alignment_log2 <= TRACE_MAX_ALIGNMENT_LOG2;
}
