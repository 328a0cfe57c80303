/* Starts the runtime: from its constructor, or from a hook that is called even earlier. */
#pragma once

#include "guest/core/thread.h"

/* Does nothing after the first time. Every hook calls it first. */
void runtime_start(void);

/* CALL_SITE() for a heap call. A thread that has a context has started the runtime already. */
#define HOOK_CALL_SITE() (likely(idle_thread) ? (void)0 : runtime_start(), CALL_SITE())
