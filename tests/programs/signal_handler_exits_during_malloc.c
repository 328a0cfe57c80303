/* A timer signal lands in a busy allocation loop and its handler ends the process with _exit. */
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

static void *volatile current;

static void on_alarm(int sig)
{
	(void)sig;
	_exit(0);
}

int main(void)
{
	struct itimerval once = { { 0, 0 }, { 0, 50000 } };

	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &once, NULL);
	for (unsigned i = 0;; i++) {
		current = malloc(32 + i % 3000);
		free(current);
	}
}
