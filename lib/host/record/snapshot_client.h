/* Asks a running recorder for a snapshot. */
#pragma once

#include "host/record/snapshot_protocol.h"
#include "host/util/failure.h"
#include "host/util/memory.h"

struct snapshot_answers {
	ARRAY(struct snapshot_answer) all;
};

/*
 * `pid` is a recorded process, or a recorder for all of its processes. Returns once the results
 * are in the trace file, with at least one answer; or false. It sends no signal itself.
 */
bool snapshot_request(pid_t pid, struct snapshot_answers *answers, struct failure *failure);
