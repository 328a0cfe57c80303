#include "guest/core/thread.h"

#include "guest/core/announce.h"
#include "guest/core/process.h"
#include "guest/core/recording.h"
#include "guest/core/settings.h"
#include "shared/system/glibc.h"
#include "shared/system/slow_lock.h"

#include <errno.h>

enum {
	/* How many contexts a new thread looks at, in search of one whose thread has ended. */
	RECLAIM_TRIES = 8,
	REQUEST_RANGE = 1024,

	SIGNAL_STACK_BYTES = 128 << 10
};

THREAD_LOCAL struct thread *idle_thread;
THREAD_LOCAL struct thread *own_thread;

static struct thread *threads, *next_to_try;
static _Atomic uint64_t requests_taken;

/* So that a stack overflow can be reported, and a small stack is never asked to hold a signal. */
static void offer_signal_stack(struct thread *thread)
{
	stack_t stack = { 0 };

	if (!recording.session || settings.is_attached ||
	    kernel_call(SYS_sigaltstack, 0, &stack) < 0 || !(stack.ss_flags & SS_DISABLE))
		return;
	if (!thread->signal_stack)
		thread->signal_stack = pages_map(SIGNAL_STACK_BYTES);
	stack = (stack_t){ .ss_sp = thread->signal_stack, .ss_size = SIGNAL_STACK_BYTES };
	if (stack.ss_sp)
		kernel_call(SYS_sigaltstack, &stack);
}

static struct thread *create(void)
{
	static struct thread *unfinished; /* kept, so that failing again and again costs nothing */

	if (!unfinished)
		unfinished = pages_keep(sizeof *unfinished);
	struct thread *thread = unfinished;

	if (!thread || (!thread->log && !(thread->log = log_create())) ||
	    (!thread->unwinder && !(thread->unwinder = unwinder_create())) ||
	    (settings.is_debug && !(thread->cache = heap_cache_for_thread())))
		return NULL;
	unfinished = NULL;
	return thread;
}

static struct thread *create_with_log(void)
{
	struct thread *thread = create();

	if (thread) {
		log_set_threaded(true);
		log_open(thread->log, false);
	}
	return thread;
}

/*
 * Finds a context whose thread has ended, by asking the kernel. A hook at thread exit would not do:
 * libc still calls free after the last of them.
 */
static struct thread *reclaim(int tid)
{
	struct thread *first_tried = NULL;

	for (int tries = 0; tries < RECLAIM_TRIES; tries++) {
		struct thread *thread = next_to_try ? next_to_try : threads;

		if (thread == first_tried)
			break;
		first_tried = first_tried ? first_tried : thread;
		next_to_try = thread->next;
		if (thread->tid == tid ||
		    kernel_call(SYS_tgkill, process.pid, thread->tid, 0) == -ESRCH)
			return thread;
	}
	return NULL;
}

static void enlist(struct thread *thread)
{
	thread->next = threads;
	/* thread_enter_slow() looks at the list's head before it has the lock. */
	atomic_thread_fence(memory_order_release);
	threads = thread;
}

/* Tells the recorder whose entries follow. */
static void thread_announce(struct thread *thread)
{
	/* After a bare fork, libc still believes in the parent's. */
	thread->tid = kernel_call(SYS_gettid) == process.pid ? process.pid : glibc_thread_id();
	log_message(thread->log, MESSAGE_THREAD, &thread->tid, sizeof thread->tid, NULL);
}

static struct thread *take_own(void)
{
	struct thread *thread = reclaim(glibc_thread_id());

	/* Only the kernel's word, and no lock, lies between its last thread's stores and our loads.
	 */
	atomic_thread_fence(memory_order_acquire);
	if (!thread && (thread = create_with_log()))
		enlist(thread);
	if (!thread)
		return NULL;
	own_thread = thread;
	thread->is_in_system_realloc = false;
	for (struct thread *context = thread; context; context = context->nested) {
		context->in_use = false;
		unwinder_reset(context->unwinder);
		thread_announce(context);
	}
	offer_signal_stack(thread);
	return thread;
}

static struct thread *take_nested(void)
{
	struct thread *outer = thread_current();

	if (!outer->nested && (outer->nested = create_with_log()))
		thread_announce(outer->nested);
	if (outer->nested)
		outer->nested->in_use = true;
	return outer->nested;
}

static void begin_process(struct thread *thread, uint32_t number, struct parentage parentage)
{
	announce_process(thread->log, number, parentage);
	thread_announce(thread);
	if (!parentage.fork_was_announced)
		announce_modules(thread->log);
	if (thread->log->ring)
		session_ring_doorbell(recording.session);
}

/* Only the forking thread lives on in a child. Returns the context that it is using. */
static struct thread *keep_only_current(void)
{
	struct thread *current = thread_current();

	threads = next_to_try = NULL;
	enlist(own_thread);
	/* The child's own requests come after all that it inherits. */
	for (struct thread *context = own_thread; context; context = context->nested)
		context->next_request = context->next_slow_request = context->requests_end = 0;
	current->nested = NULL;
	log_set_threaded(current != own_thread);
	return current;
}

void thread_become_child(uint32_t number, bool was_announced)
{
	struct thread *current = keep_only_current();

	invariant(slow_lock_is_held());
	heap_restart_page_guard_count();
	begin_process(current, number,
	              (struct parentage){ recording.process, was_announced, requests_taken });
	for (struct thread *outer = own_thread; outer != current; outer = outer->nested) {
		log_open(outer->log, false);
		thread_announce(outer);
	}
}

/* For a child whose fork ran no handlers: _Fork, or the bare system call. */
static void adopt_unannounced_child(void)
{
	slow_lock();
	thread_become_child(recording_new_process(), false);
	unwind_repeat();
	slow_unlock();
}

bool thread_start(void)
{
	own_thread = create();
	if (!own_thread)
		return false;
	log_start(adopt_unannounced_child);
	enlist(own_thread);
	offer_signal_stack(own_thread);
	settings.is_active = true;
	begin_process(own_thread, recording_new_process(), (struct parentage){ 0 });
	thread_leave(own_thread);
	return true;
}

void thread_forget_all(void)
{
	threads = next_to_try = own_thread = idle_thread = NULL;
	settings.is_active = false;
	log_set_threaded(false);
}

void thread_begin_again(struct thread *thread)
{
	invariant(slow_lock_is_held());
	log_close(thread->log);
	begin_process(thread, recording_new_process(), (struct parentage){ 0 });
}

void thread_reopen_log(struct thread *thread)
{
	slow_lock();
	if (thread->log->attachment != recording.attachments) {
		log_close(thread->log);
		log_open(thread->log, false);
		thread_announce(thread);
	}
	slow_unlock();
}

struct thread *thread_enter_slow(void)
{

	if (!settings.is_active)
		return NULL;
	if (!threads->log->entries)
		slow_lock_after_fork();
	slow_lock();
	if (!own_thread && !threads->log->entries)
		idle_thread = own_thread = threads;
	if (own_thread && !own_thread->log->entries)
		adopt_unannounced_child();
	struct thread *thread = idle_thread;

	idle_thread = NULL;
	if (!thread)
		thread = own_thread ? take_nested() : take_own();
	slow_unlock();
	if (!thread)
		log_mark_loss();
	return thread;
}

struct thread *thread_current(void)
{
	struct thread *thread = own_thread;

	invariant(thread);
	while (thread->nested && thread->nested->in_use)
		thread = thread->nested;
	return thread;
}

void thread_force_slow_paths(void)
{
	slow_lock();
	for (struct thread *thread = threads; thread; thread = thread->next)
		for (struct thread *context = thread; context; context = context->nested)
			context->next_slow_request = 0;
	slow_unlock();
}

void thread_take_requests(struct thread *thread)
{
	thread->next_request = atomic_fetch_add(&requests_taken, REQUEST_RANGE) + 1;
	thread->requests_end = thread->next_request + REQUEST_RANGE;
}

uint64_t thread_requests_taken(void)
{
	return requests_taken;
}
