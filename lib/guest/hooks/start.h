/* Starts the runtime: from its constructor, or from a hook that is called even earlier. */
#pragma once

#include "guest/access/access.h"
#include "guest/core/thread.h"

/* Does nothing after the first time. Every hook calls it first. */
void runtime_start(void);

/*
 * Begins a heap call, and gives the program's own site. A thread that has a context has started the
 * runtime already. One that calls from its original code, although accesses are checked, is brought
 * over to the copy.
 */
static ALWAYS_INLINE struct call_site begin_heap_call(struct call_site site)
{
	if (unlikely(!idle_thread))
		runtime_start();
	else if (unlikely(atomic_load_explicit(&translator_is_on, memory_order_relaxed) &&
	                  !access_is_native_call(site)))
		access_enter();
	return access_program_site(site);
}

/* If not, access_program_site() is all that is left of it. */
static ALWAYS_INLINE bool heap_call_needs_beginning(struct call_site site)
{
	return unlikely(!idle_thread ||
	                (!access_is_native_call(site) &&
	                 atomic_load_explicit(&translator_is_on, memory_order_relaxed)));
}

#define HOOK_CALL_SITE() begin_heap_call(CALL_SITE())
