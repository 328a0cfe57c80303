#include "host/util/worker_thread.h"

#include <sched.h>
#include <signal.h>

bool worker_thread_start(pthread_t *thread, void *(*work)(void *), void *argument)
{
	sigset_t all;
	sigset_t earlier;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &earlier);
	int error = pthread_create(thread, NULL, work, argument);

	pthread_sigmask(SIG_SETMASK, &earlier, NULL);
	return !error;
}

unsigned usable_processors(void)
{
	cpu_set_t usable;

	return sched_getaffinity(0, sizeof usable, &usable) == 0 ? (unsigned)CPU_COUNT(&usable) : 1;
}
