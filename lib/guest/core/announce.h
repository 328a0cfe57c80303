/* Describes the process, its modules and its stacks to the recorder. */
#pragma once

#include "guest/core/thread.h"

extern const struct unwind_listener announce_listener;

/* Opens the thread's log as the first of `runtime.process`. `forked_from` is 0 after exec. */
void announce_process(struct thread *thread, uint32_t forked_from, bool fork_was_announced);
/* All that are loaded, also those that no stack has named. */
void announce_modules(struct thread *thread);
/* For memory that the loader frees: if it is a link map, the module is being unloaded. */
void announce_loader_free(struct thread *thread, const void *memory);
