/* Turns a process's chunks back into events. */
#pragma once

#include "host/trace/event_input.h"

/* Starts zeroed. */
struct decoder {
	struct predictions *known; /* NULL before the first chunk */
	bool slots_ascend;
};

/* Both give false at damage. */
bool decoder_begin_chunk(struct decoder *decoder, struct event_input *input);
bool decoder_read_batch(struct decoder *decoder, struct event_input *input);
void decoder_free(struct decoder *decoder);
