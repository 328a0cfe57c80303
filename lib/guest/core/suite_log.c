#include "guest/core/suite_log.h"

#include "guest/core/process.h"
#include "guest/core/thread.h"

#include <errno.h>

static void send(enum message_kind kind, const void *fields, size_t size, const char *text)
{
	int saved_errno = errno;
	struct thread *thread = recording.session && process_is_current() ? thread_enter() : NULL;

	if (thread) {
		log_message(thread->log, kind, fields, size, text);
		/* Other threads' next entries may carry old stamps, and be merged before this. */
		if (kind == MESSAGE_TEST && log_is_threaded())
			log_sync(thread->log);
		thread_leave(thread);
	}
	errno = saved_errno;
}

void suite_log_test(enum test_framework framework, const char *name)
{
	send(MESSAGE_TEST, &(uint32_t){ framework }, sizeof(uint32_t), name);
}

void suite_log_own_signal(int number)
{
	send(MESSAGE_OWN_SIGNAL, &number, sizeof number, NULL);
}

void suite_log_fatal_signal(const siginfo_t *info, bool is_crash)
{
	bool was_sent =
		info->si_code == SI_USER || info->si_code == SI_TKILL || info->si_code == SI_QUEUE;
	bool is_own = was_sent ? info->si_pid == process.pid : is_crash && info->si_code > 0;

	suite_log_own_signal(is_own ? info->si_signo : 0);
}

void suite_log_reaped(int pid, int number)
{
	struct reaped_message reaped = { (uint32_t)pid, (uint32_t)number };

	send(MESSAGE_REAPED, &reaped, sizeof reaped, NULL);
}
