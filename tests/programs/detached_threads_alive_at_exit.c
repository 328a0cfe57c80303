/*
 * Detached threads with all signals blocked are still parked at exit, each holding a block only
 * on its stack.
 */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t ready;

static void *parked(void *arg)
{
	char *volatile buffer = malloc(256);

	sem_post(&ready);
	while (buffer)
		pause();
	return arg;
}

int main(void)
{
	sigset_t all;
	sigset_t before;

	sem_init(&ready, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	for (int i = 0; i < 3; i++) {
		pthread_t t;
		if (pthread_create(&t, NULL, parked, NULL) != 0)
			return 2;
		pthread_detach(t);
		sem_wait(&ready);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return 0;
}
