/* Turns one process's events into chunks. */
#pragma once

#include "host/trace/format.h"
#include "host/trace/model.h"

/* Set the first three, and leave the rest zeroed. */
struct encoder {
	struct trace_writer *writer;
	uint32_t process;
	enum chunk_type type;
	uint64_t time_us;
	struct open_chunk *chunk; /* NULL between chunks */
};

/* As trace_stream_events() and trace_stream_note(), but nothing is masked. */
void encoder_events(struct encoder *encoder, const struct trace_event *events, size_t count);
void encoder_note(struct encoder *encoder, uint32_t thread, uint64_t time_us,
                  const struct trace_note *note);
/* Either leaves nothing to free. */
void encoder_flush(struct encoder *encoder);
void encoder_discard(struct encoder *encoder);
