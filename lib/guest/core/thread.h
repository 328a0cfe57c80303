/*
 * A thread's context is what it needs to allocate: a log, an unwinder and a cache of the heap. A
 * thread is "inside the runtime" from thread_enter() to thread_leave(). A signal handler that
 * interrupts it there gets a nested context. The context of an ended thread goes to a new one.
 */
#pragma once

#include "guest/core/log.h"
#include "guest/unwind/unwind.h"
#include "shared/base/invariant.h"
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
	bool in_use;               /* tracked for nested contexts only */
	bool is_in_system_realloc; /* inside the system's realloc, where no scan can see the block
	                            */
	struct thread *nested;     /* for a handler that interrupts this one */
	struct thread *next;       /* in the process's list */
	struct stray_runs *stray_runs; /* NULL until its first stray access */
	void *signal_stack;
	void *room_of_vfork;  /* what the last child of vfork mapped for its exec */
	int postponed_signal; /* a fatal one that came during the system's realloc */
};

/* The calling thread's context while it is outside the runtime; else NULL. */
extern THREAD_LOCAL struct thread *idle_thread;
extern THREAD_LOCAL struct thread *own_thread;

struct thread *thread_enter_slow(void);

/* The thread's own context, if that is ready and not in use; else NULL. */
static ALWAYS_INLINE struct thread *thread_enter_if_idle(void)
{
	struct thread *thread = idle_thread;

	if (unlikely(!thread || !thread->log->entries))
		return NULL;
	idle_thread = NULL;
	/* Only this thread's own signal handlers look at the context. */
	atomic_signal_fence(memory_order_seq_cst);
	return thread;
}

/* NULL if the call should just be passed on. */
static ALWAYS_INLINE struct thread *thread_enter(void)
{
	struct thread *thread = thread_enter_if_idle();

	return likely(thread) ? thread : thread_enter_slow();
}

static ALWAYS_INLINE void thread_leave_own(struct thread *thread)
{
	invariant(!idle_thread && thread == own_thread);
	atomic_signal_fence(memory_order_seq_cst);
	idle_thread = thread;
}

static ALWAYS_INLINE void thread_leave(struct thread *thread)
{
	if (likely(thread == own_thread)) {
		thread_leave_own(thread);
		return;
	}
	invariant(!idle_thread);
	atomic_signal_fence(memory_order_seq_cst);
	thread->in_use = false;
}

/* The context that the calling thread entered last. */
struct thread *thread_current(void);

static ALWAYS_INLINE struct unwound thread_stack(struct thread *thread, struct call_site site)
{
	return unwind_stack(thread->unwinder, site.pc, site.sp, site.fp);
}

/* Sends every thread's next request to policy_decide(). */
void thread_force_slow_paths(void);

/* Gives the context a new range of request numbers. Ranges spare threads a shared counter. */
void thread_take_requests(struct thread *thread);
/* No request so far has a higher number. */
uint64_t thread_requests_taken(void);

/* Gives the first thread its context, announces the process and makes the runtime active. False
 * without memory. */
bool thread_start(void);
/* In a new child of fork, with the slow lock held: begins the process with that number. */
void thread_become_child(uint32_t number, bool was_announced);

/* For attaching to a child of fork: drops its parent's contexts, ahead of thread_start(). */
void thread_forget_all(void);
/* For another attachment, with the slow lock held: announces the process to the new recorder. */
void thread_begin_again(struct thread *thread);
/* Makes the log of the calling thread's context lead to the latest recorder. */
void thread_reopen_log(struct thread *thread);
