#include "host/record/recorder.h"

enum {
	/* Far above any real program; a number beyond it comes from a stray write into the ring. */
	MAX_NUMBER = 1 << 28
};

void recorder_note(struct recorder *recorder, struct process *process,
                   const struct ring_reader *source, const struct trace_note *note)
{
	trace_stream_note(process->stream, source ? source->thread : 1, recorder->time_us, note);
}

void numbering_set(struct numbering *numbering, uint64_t number, uint32_t id)
{
	if (number >= MAX_NUMBER)
		return;
	while (numbering->ids.count <= number)
		array_push(&numbering->ids, 0);
	numbering->ids.items[number] = id;
}

void recorder_flush(struct recorder *recorder)
{
	for (size_t i = 0; i < recorder->processes.count; i++)
		if (recorder->processes.items[i]->stream)
			trace_stream_flush(recorder->processes.items[i]->stream);
	trace_writer_flush(recorder->writer);
}
