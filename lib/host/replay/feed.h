/* Turns a process's events into operations, and has a worker run them batch by batch. */
#pragma once

#include "host/replay/live_blocks.h"
#include "host/replay/survey.h"
#include "host/replay/worker_process.h"

struct feed_progress {
	void (*show)(uint64_t done, uint64_t total); /* or NULL */
	uint64_t done, total;
};

/* The area for one run of the surveyed process. */
void feed_settings(struct shared_area *settings, const struct survey *survey, enum run_kind kind,
                   bool is_serial);

/*
 * Runs the process to its end or to survey->until. False if the worker ended first. If `heap` is
 * given, the blocks that are then live are added to it.
 */
bool feed_worker(struct worker *worker, const struct survey *survey, struct feed_progress *progress,
                 struct replay_heap *heap);
