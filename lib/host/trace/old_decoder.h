/* Reads the event chunks of version 1. */
#pragma once

#include "host/trace/event_input.h"

enum {
	OLD_RECENT_FREES = 8
};

/* Zeroed for each chunk. */
struct old_decoder {
	bool names_each_thread;
	struct old_lane {
		struct last_requests last;
		uint64_t next_fresh;
		struct old_class {
			uint64_t last_allocated;
			uint64_t top;
			uint64_t freed[OLD_RECENT_FREES]; /* a stack that wraps around */
		} classes[CLASS_COUNT];
	} lanes[LANE_COUNT];
};

/* False at damage. */
bool old_decoder_read_batch(struct old_decoder *decoder, struct event_input *input);
