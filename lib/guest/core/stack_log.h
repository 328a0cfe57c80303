/* Logs each module, frame and stack that the unwinder meets for the first time. */
#pragma once

#include "guest/core/thread.h"

extern const struct unwind_listener stack_log_listener;

/* For memory that the loader frees: if it is a link map, the module is being unloaded. */
void stack_log_loader_frees(struct thread *thread, const void *memory);
