/*
 * What a thread needs to allocate: a log, an unwinder and a share of the heap. A signal handler
 * that interrupts the runtime gets another set, and a set whose thread has ended goes to a new one.
 */
#pragma once

#include "guest/core/log.h"
#include "guest/unwind/walk.h"
#include "shared/heap/heap.h"

struct thread {
	struct log *log;
	struct unwinder *unwinder;
	struct heap_cache *cache;
	uint64_t next_request;
	uint64_t next_slow_request; /* the first request that needs more than the common path */
	uint64_t requests_end;      /* of the range that this thread has taken */

	int tid;
	void *resizing;            /* the block that the request at hand is to replace */
	bool in_use;               /* tracked for nested sets only */
	bool is_in_system_realloc; /* inside the system's realloc, where no scan can see the block
	                            */
	struct thread *nested;     /* for a handler that interrupts this one */
	struct thread *next;       /* in the process's list */
	void *signal_stack;
};

/* The calling thread's own set while it is outside the runtime; else NULL. */
extern THREAD_LOCAL struct thread *idle_thread;
extern THREAD_LOCAL struct thread *own_thread;

struct thread *thread_enter_slow(void);

/* NULL if the call should just be passed on. */
static ALWAYS_INLINE struct thread *thread_enter(void)
{
	struct thread *thread = idle_thread;

	if (unlikely(!thread || !thread->log->entries))
		return thread_enter_slow();
	idle_thread = NULL;
	atomic_signal_fence(memory_order_seq_cst);
	return thread;
}

static ALWAYS_INLINE void thread_leave(struct thread *thread)
{
	atomic_signal_fence(memory_order_seq_cst);
	if (likely(thread == own_thread))
		idle_thread = thread;
	else
		thread->in_use = false;
}

/* The set that the calling thread entered last. */
struct thread *thread_current(void);

static ALWAYS_INLINE struct unwound thread_stack(struct thread *thread, struct call_site site)
{
	return unwind_stack(thread->unwinder, site.pc, site.sp, site.fp);
}

/* Sends every thread's next request to policy_decide(). */
void thread_force_slow_paths(void);

/* Gives the process's first thread its set, and enters it. The log is not yet open. */
struct thread *thread_begin_first(void);
/* In a new child: forgets all sets but the current one, which it returns. */
struct thread *thread_keep_only_current(void);
/* Tells the recorder whose entries follow. */
void thread_announce(struct thread *thread);
