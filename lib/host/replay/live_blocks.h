/* The blocks that are live where a replay stops. */
#pragma once

#include "host/trace/model.h"

struct replay_block {
	struct trace_block block; /* at its address in the replay */
	uint32_t process;
};

struct replay_heap {
	ARRAY(struct replay_block) blocks; /* by process, newest first */
	uint64_t bytes;
};
