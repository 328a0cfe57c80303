#include "guest/core/fork.h"

#include "guest/core/recording.h"
#include "guest/core/thread.h"
#include "shared/system/fork_wipe.h"
#include "shared/system/slow_lock.h"

#include <errno.h>

/* The slow lock is held from before the fork until after it. */
static THREAD_LOCAL struct thread *forking_thread;
static THREAD_LOCAL uint32_t child_process;
static THREAD_LOCAL int errno_before;

static void log_in_parent(enum message_kind kind)
{
	if (forking_thread)
		log_message(forking_thread->log, kind, &child_process, sizeof child_process, NULL);
}

/*
 * These handlers are registered first, so this one runs last before the fork, and the other two run
 * first after it. glibc does not tell them whether the fork failed, but errno does.
 */
static void before_fork(void)
{
	struct thread *thread = thread_enter();

	slow_lock();
	forking_thread = thread;
	child_process = recording_new_process();
	log_in_parent(MESSAGE_FORK);
	slow_lock_begin_fork();
	errno_before = errno;
	errno = 0;
}

static void finish_fork(void)
{
	struct thread *thread = forking_thread;

	if (!errno)
		errno = errno_before;
	slow_unlock();
	if (thread)
		thread_leave(thread);
}

static void after_fork_in_parent(void)
{
	slow_lock_end_fork();
	if (errno)
		log_in_parent(MESSAGE_FORK_FAILED);
	finish_fork();
}

static void after_fork_in_child(void)
{
	fork_wipe_in_child();
	slow_lock_after_fork();
	if (forking_thread)
		thread_become_child(child_process, true);
	finish_fork();
}

void fork_start(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
