/*
 * Until its input ends, threads allocate, move pointers about and nap, and lose nothing. Says so if
 * a nap is cut short.
 */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
	CHURNERS = 3,
	SLOTS = 512
};

static atomic_bool finished;
static _Atomic(void *) shared;

static void *churn(void *argument)
{
	void **slots = calloc(SLOTS, sizeof *slots);

	for (unsigned seed = (unsigned)(size_t)slots; !finished;) {
		void *oldest = slots[0];
		size_t size = 1 + (size_t)rand_r(&seed) % 3000;

		memmove(slots, slots + 1, (SLOTS - 1) * sizeof *slots);
		slots[SLOTS - 1] = realloc(atomic_exchange(&shared, oldest), size);
		free(malloc(size));
	}
	for (int i = 0; i < SLOTS; i++)
		free(slots[i]);
	free(slots);
	return argument;
}

static void *nap(void *argument)
{
	struct epoll_event event;
	int set = epoll_create1(0);

	while (!finished)
		if (usleep(20) || poll(NULL, 0, 1) || epoll_wait(set, &event, 1, 1))
			puts("a nap was cut short");
	return argument;
}

int main(void)
{
	pthread_t threads[CHURNERS + 1];

	for (int i = 0; i <= CHURNERS; i++)
		pthread_create(&threads[i], NULL, i ? churn : nap, NULL);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	getchar();
	finished = 1;
	for (int i = 0; i <= CHURNERS; i++)
		pthread_join(threads[i], NULL);
	puts("done");
}
