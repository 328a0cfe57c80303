/*
 * The main thread calls pthread_exit, and the last worker leaks one block, keeps another, and
 * ends the process by returning.
 */
#include "scrub.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_t first;
static void *volatile kept;

__attribute__((noinline)) static void leak(void)
{
	memset(malloc(104), 'm', 104); /* SITE */
}

static void *worker(void *arg)
{
	pthread_join(first, NULL);
	kept = malloc(33);
	leak();
	scrub();
	return arg;
}

int main(void)
{
	pthread_t t;

	first = pthread_self();
	if (pthread_create(&t, NULL, worker, NULL) != 0)
		return 2;
	pthread_detach(t);
	pthread_exit(NULL);
}
