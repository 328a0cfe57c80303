/* All that is written of one process. */
#include "host/trace/writer_private.h"

#include "host/trace/event_run.h"
#include "host/trace/footprint.h"
#include "host/trace/verdict_digest.h"
#include "host/trace/writer.h"
#include "shared/base/compiler.h"

enum {
	/* With fewer between two flushes, a process's predictions are not worth their memory. */
	BUSY_EVENTS = 1000
};

struct trace_stream {
	struct trace_writer *writer;
	uint32_t process;
	bool keeps_secrets;
	struct encoder encoder;
	struct verdict_digest digest;
	uint64_t error_count, flushed_events;
	struct footprint_tally footprint;
};

static void put_fact(struct trace_stream *stream, enum catalog_record record, uint64_t number)
{
	writer_add_sized(stream->writer, record, stream->process, &number, 1, NULL);
}

static void put_command(struct trace_stream *stream, const char *const *command, size_t first,
                        size_t count)
{
	char **masked =
		stream->keeps_secrets ? NULL : writer_mask_command(stream->writer, command, count);

	for (size_t i = first; i < count; i++)
		writer_add_text(stream->writer, RECORD_ARGUMENT, stream->process,
		                masked ? masked[i] : command[i]);
	freeargv(masked);
}

struct trace_stream *trace_stream_begin(struct trace_writer *writer,
                                        const struct trace_process *process)
{
	struct trace_stream *stream = xcalloc(1, sizeof *stream);

	stream->writer = writer;
	footprint_tally_init(&stream->footprint, process);
	stream->process = writer_add_process(writer, process);
	stream->encoder = (struct encoder){ writer, stream->process, CHUNK_EVENTS,
		                            .slots_ascend = process->mode == MODE_DEBUG };
	verdict_digest_begin(&stream->digest, writer, stream->process);
	stream->keeps_secrets = process->keeps_secrets || writer_keeps_secrets(writer);
	put_command(stream, process->command.items, 0, process->command.count);
	if (process->accesses)
		trace_stream_accesses(stream, process->accesses);
	if (stream->keeps_secrets)
		put_fact(stream, RECORD_KEEPS_SECRETS, true);
	if (process->label)
		writer_add_sized(writer, RECORD_LABEL, stream->process, NULL, 0, process->label);
	return stream;
}

uint32_t trace_stream_process(const struct trace_stream *stream)
{
	return stream->process;
}

const struct mapping_table *trace_stream_mappings(const struct trace_stream *stream)
{
	return &stream->footprint.mappings;
}

void trace_stream_arguments(struct trace_stream *stream, const char *const *command, size_t count)
{
	put_command(stream, command, 1, count);
}

void trace_stream_module(struct trace_stream *stream, uint32_t module)
{
	writer_add_loaded(stream->writer, stream->process, module);
}

void trace_stream_gap(struct trace_stream *stream, const char *sentence)
{
	writer_add_text(stream->writer, RECORD_GAP, stream->process, sentence);
}

void trace_stream_accesses(struct trace_stream *stream, enum access_checks accesses)
{
	put_fact(stream, RECORD_ACCESSES, accesses);
}

void trace_stream_unchecked(struct trace_stream *stream, const char *part)
{
	writer_add_sized(stream->writer, RECORD_UNCHECKED, stream->process, NULL, 0, part);
}

void trace_stream_reaped(struct trace_stream *stream, struct trace_reaped reaped)
{
	const uint64_t numbers[] = { reaped.pid, reaped.signal };

	writer_add_sized(stream->writer, RECORD_REAPED, stream->process, numbers, COUNT_OF(numbers),
	                 NULL);
}

void trace_stream_placed_test(struct trace_stream *stream, const struct trace_test *test)
{
	const uint64_t numbers[] = { test->events, test->errors, test->framework };

	writer_add_sized(stream->writer, RECORD_TEST, stream->process, numbers, COUNT_OF(numbers),
	                 test->name ? test->name : "");
	verdict_digest_test(&stream->digest, test);
}

void trace_stream_test(struct trace_stream *stream, enum test_framework framework, const char *name)
{
	trace_stream_placed_test(stream,
	                         &(struct trace_test){ totals_events(&stream->digest.totals),
	                                               stream->error_count, framework, name });
}

void trace_stream_suppressions(struct trace_stream *stream, const char *text)
{
	writer_add_text(stream->writer, RECORD_SUPPRESSIONS, stream->process, text);
}

void trace_stream_flush(struct trace_stream *stream)
{
	footprint_tally_write(&stream->footprint, stream->writer, stream->process, false);
	encoder_flush(&stream->encoder);
	if (totals_events(&stream->digest.totals) - stream->flushed_events < BUSY_EVENTS)
		encoder_discard(&stream->encoder);
	stream->flushed_events = totals_events(&stream->digest.totals);
}

struct event_run trace_stream_begin_run(struct trace_stream *stream, uint64_t time_us)
{
	return (struct event_run){ encoder_begin_run(&stream->encoder, time_us),
		                   stream->digest.totals, &stream->digest.test_runs };
}

void trace_stream_end_run(struct trace_stream *stream, struct event_run run)
{
	encoder_end_run(
		&stream->encoder, run.end,
		(uint32_t)(totals_events(&run.totals) - totals_events(&stream->digest.totals)));
	stream->digest.totals = run.totals;
}

void trace_stream_events(struct trace_stream *stream, const struct trace_event *events,
                         size_t count)
{
	for (const struct trace_event *event = events, *end = events + count; event < end;) {
		const struct trace_event *first = event;
		struct event_run run = trace_stream_begin_run(stream, first->time_us);

		do {
			event_run_thread(&run, event->thread);
			if (event->kind == EVENT_FREE)
				event_run_free(&run, event);
			else
				event_run_allocation(&run, event);
		} while (++event < end &&
		         ((event->time_us <= first->time_us && event < first + RUN_EVENTS) ||
		          (event->resized && event->kind == EVENT_ALLOC)));
		trace_stream_end_run(stream, run);
	}
}

static void put_note(struct trace_stream *stream, uint32_t thread, uint64_t time_us,
                     const struct trace_note *note, const struct trace_block *lost)
{
	encoder_note(&stream->encoder, thread, time_us, note);
	verdict_digest_note(&stream->digest, note, lost);
	footprint_tally_take(&stream->footprint, note, time_us, &stream->digest.totals);
	stream->error_count += note->kind == NOTE_ERROR;
}

void trace_stream_note(struct trace_stream *stream, uint32_t thread, uint64_t time_us,
                       const struct trace_note *note)
{
	struct trace_note masked = *note;

	if (note->kind == NOTE_ERROR && !stream->keeps_secrets)
		memset(masked.error.bytes + UNMASKED_ERROR_BYTES, 0,
		       ERROR_BYTES_KEPT - UNMASKED_ERROR_BYTES);
	put_note(stream, thread, time_us, &masked, NULL);
}

void trace_stream_lost(struct trace_stream *stream, uint32_t thread, uint64_t time_us,
                       const struct trace_block *block, bool indirect)
{
	put_note(stream, thread, time_us,
	         &(struct trace_note){ NOTE_LOST, .lost = { block->request, indirect } }, block);
}

void trace_stream_end(struct trace_stream *stream, const struct trace_process *process)
{
	trace_stream_flush(stream);
	encoder_discard(&stream->encoder);
	footprint_tally_write(&stream->footprint, stream->writer, stream->process, true);
	footprint_tally_free(&stream->footprint);
	if (process->own_signal)
		put_fact(stream, RECORD_OWN_SIGNAL, process->own_signal);
	/* First, so that a fold which sees the ending sees all of the digest. */
	verdict_digest_end(&stream->digest, process->ending);
	writer_add_ending(stream->writer, stream->process, process);
	free(stream);
}
