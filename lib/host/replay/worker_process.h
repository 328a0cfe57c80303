/* A worker process, as heaptrace sees it. */
#pragma once

#include "host/replay/protocol.h"
#include "host/util/failure.h"

#include <sys/types.h>

struct worker {
	struct shared_area *area;
	pid_t pid; /* 0 once it has ended */
	int socket;
	double patience; /* for how many seconds it may stand still */
	bool has_hung;
	int status;         /* as wait gives it, once it has ended */
	uint64_t own_bytes; /* resident for the area and for code, before the first call */
};

/*
 * Starts `program` on an area like `settings`, with `library` (or none) preloaded, and returns once
 * it has proved that the library serves its calls. Even after a failure it must be released.
 */
bool worker_start(struct worker *worker, const char *program, const char *library,
                  const struct shared_area *settings, double patience, struct failure *failure);
/* Returns when the order is carried out; false if the worker ended or hung instead. */
bool worker_order(struct worker *worker, char order);
/* The most memory that has been resident in it, apart from `own_bytes`. */
uint64_t worker_peak_bytes(const struct worker *worker);
/* Why it ended: what it found wrong, or how it died. */
void worker_explain(const struct worker *worker, struct failure *failure);
/* Lets it exit. False if it hung in doing so. */
bool worker_end(struct worker *worker);
void worker_release(struct worker *worker);
