/* Describes the process and its modules to the recorder. */
#pragma once

#include "guest/core/log.h"

#include <link.h>

/* Where a process comes from. All zeroes after exec. */
struct parentage {
	uint32_t forked_from;    /* the parent's number in the session */
	bool fork_was_announced; /* the parent has logged the fork, so the recorder knows its state
	                          */
	uint64_t inherited_requests;
};

/* Opens `log` as the first of the process with that number. */
void announce_process(struct log *log, uint32_t number, struct parentage parentage);
/* `number` is the unwinder's, or 0. */
void announce_module(struct log *log, uint32_t number, const struct link_map *map);
/* All that are loaded, also those that no stack has named. */
void announce_modules(struct log *log);

/* Its path, once the process has been announced; "" if that could not be found out. */
const char *announce_executable(void);
/* False for a process that runs only the system's code, unless it is the first or all are gated. */
bool announce_may_be_gated(void);
