#include "guest/core/thread.h"

#include "guest/core/fork.h"
#include "shared/system/slow_lock.h"

#include <errno.h>

enum {
	/* How many sets a new thread tries for one whose thread has ended. */
	RECLAIM_TRIES = 8,
	CLOCK_KIND_BITS = 3,
	SIGNAL_STACK_BYTES = 128 << 10
};

THREAD_LOCAL struct thread *idle_thread;
THREAD_LOCAL struct thread *own_thread;

static struct thread *threads, *next_to_try;

/* In a child of vfork this is the parent thread's, whose memory it borrows; gettid is not. */
static int own_tid(void)
{
	clockid_t clock = 0;

	pthread_getcpuclockid(pthread_self(), &clock);
	return ~(clock >> CLOCK_KIND_BITS);
}

/* So that a stack overflow can be reported, and a small stack is never asked to hold a signal. */
static void offer_signal_stack(struct thread *thread)
{
	stack_t stack = { 0 };

	if (!runtime.session || kernel_call(SYS_sigaltstack, 0, &stack) < 0 ||
	    !(stack.ss_flags & SS_DISABLE))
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
	    (runtime.is_debug && !(thread->cache = heap_cache_create())))
		return NULL;
	unfinished = NULL;
	return thread;
}

static struct thread *create_with_log(void)
{
	struct thread *thread = create();

	if (thread) {
		runtime.is_threaded = runtime.session != NULL;
		log_open(thread->log, false);
	}
	return thread;
}

/* Asking the kernel needs no thread-exit hook, after which libc would still call free. */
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
		    kernel_call(SYS_tgkill, runtime.pid, thread->tid, 0) == -ESRCH)
			return thread;
	}
	return NULL;
}

static void enlist(struct thread *thread)
{
	thread->next = threads;
	atomic_thread_fence(memory_order_release);
	threads = thread;
}

void thread_announce(struct thread *thread)
{
	/* After a bare fork, libc still believes in the parent's. */
	thread->tid = kernel_call(SYS_gettid) == runtime.pid ? runtime.pid : own_tid();
	log_message(thread->log, MESSAGE_THREAD, &thread->tid, sizeof thread->tid, NULL);
}

static struct thread *take_own(void)
{
	struct thread *thread = reclaim(own_tid());

	if (!thread && (thread = create_with_log()))
		enlist(thread);
	if (!thread)
		return NULL;
	own_thread = thread;
	thread->is_in_system_realloc = false;
	for (struct thread *set = thread; set; set = set->nested) {
		set->in_use = false;
		unwinder_reset(set->unwinder);
		thread_announce(set);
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

struct thread *thread_enter_slow(void)
{
	if (!runtime.is_started) {
		runtime_start();
		return thread_enter();
	}
	if (!runtime.is_active)
		return NULL;
	if (!threads->log->entries)
		slow_lock_after_fork();
	slow_lock();
	if (!own_thread && !threads->log->entries)
		idle_thread = own_thread = threads;
	if (own_thread && !own_thread->log->entries)
		fork_adopt_child();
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

	while (thread->nested && thread->nested->in_use)
		thread = thread->nested;
	return thread;
}

void thread_force_slow_paths(void)
{
	slow_lock();
	for (struct thread *thread = threads; thread; thread = thread->next)
		for (struct thread *set = thread; set; set = set->nested)
			set->next_slow_request = 0;
	slow_unlock();
}

struct thread *thread_begin_first(void)
{
	own_thread = create();
	if (own_thread) {
		enlist(own_thread);
		offer_signal_stack(own_thread);
	}
	return own_thread;
}

struct thread *thread_keep_only_current(void)
{
	struct thread *current = thread_current();

	threads = next_to_try = NULL;
	enlist(own_thread);
	/* The child's own requests come after all that it inherits. */
	for (struct thread *set = own_thread; set; set = set->nested)
		set->next_request = set->next_slow_request = set->requests_end = 0;
	current->nested = NULL;
	runtime.is_threaded = runtime.session && current != own_thread;
	return current;
}
