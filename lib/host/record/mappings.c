#include "host/record/mappings.h"

#include "host/trace/mapping_table.h"

static void write_note(struct recorder *recorder, struct process *process,
                       const struct ring_reader *source, enum note_kind kind,
                       struct trace_mapping mapping)
{
	recorder_note(recorder, process, source, &(struct trace_note){ kind, .mapping = mapping });
}

/* Most of the other calls concern files. */
static void unmap_if_known(struct recorder *recorder, struct process *process,
                           const struct ring_reader *source, struct trace_mapping mapping)
{
	if (mapping_table_overlap(trace_stream_mappings(process->stream), mapping.address,
	                          mapping.size))
		write_note(recorder, process, source, NOTE_MUNMAP, mapping);
}

/* The kernel has given out memory that another thread's mremap has freed and has yet to log. */
static void unmap_for_pending_remaps(struct recorder *recorder, struct process *process,
                                     struct trace_mapping fresh)
{
	for (size_t i = 0; i < process->sources.count; i++) {
		struct ring_reader *other = &process->sources.items[i];
		struct trace_mapping *old = &other->remapping;

		if (old->size && old->address < fresh.address + fresh.size &&
		    fresh.address < old->address + old->size) {
			write_note(recorder, process, other, NOTE_MUNMAP, *old);
			old->size = 0;
		}
	}
}

static void take_remapping(struct recorder *recorder, struct process *process,
                           struct ring_reader *source, struct trace_mapping mapping)
{
	struct trace_mapping old = source->remapping;

	source->remapping = (struct trace_mapping){ 0 };
	if (!old.address) {
		unmap_if_known(recorder, process, source, mapping);
	} else if (mapping.size) {
		mapping.old_address = old.address;
		mapping.old_size = old.size;
		unmap_for_pending_remaps(recorder, process, mapping);
		write_note(recorder, process, source, NOTE_MREMAP, mapping);
	}
}

void mappings_take(struct recorder *recorder, struct process *process, struct ring_reader *source,
                   const struct mapping_message *message)
{
	struct trace_mapping mapping = { .address = LOG_VALUE(message->address),
		                         .size = LOG_VALUE(message->size),
		                         .stack = numbering_get(&process->stacks, message->stack) };

	switch (message->step) {
	case MAPPING_MADE:
		unmap_for_pending_remaps(recorder, process, mapping);
		write_note(recorder, process, source, NOTE_MMAP, mapping);
		break;
	case MAPPING_TO_MOVE:
		if (mapping_table_overlap(trace_stream_mappings(process->stream), mapping.address,
		                          1))
			source->remapping = mapping;
		break;
	case MAPPING_MOVED:
		take_remapping(recorder, process, source, mapping);
		break;
	default:
		unmap_if_known(recorder, process, source, mapping);
	}
}
