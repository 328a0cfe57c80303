/*
 * Prints its pid, then answers each line of its input with "ok". A number is that many requests;
 * each adds to a cache, and every tenth loses its buffer. The words do as they say.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

struct entry {
	struct entry *next;
	char value[92];
};

static struct entry *cache;
static char *settings;

static void remember(void)
{
	struct entry *entry = malloc(sizeof *entry);

	entry->next = cache;
	cache = entry;
}

static void flush_cache(void)
{
	while (cache) {
		struct entry *next = cache->next;

		free(cache);
		cache = next;
	}
}

static void handle_request(long number)
{
	char *buffer = malloc(48);

	remember();
	if (number % 10)
		free(buffer);
}

static void *do_nothing(void *argument)
{
	return argument;
}

/* Pointers that dead frames leave behind would keep the last lost block reachable. */
static void wipe_stack(void)
{
	char dead[16384];

	explicit_bzero(dead, sizeof dead);
}

/* Returns once the worker runs. It lives as long as we do. */
static void start_worker(void)
{
	int link[2];
	char byte = 0;

	socketpair(AF_UNIX, SOCK_STREAM, 0, link);
	if (fork() == 0) {
		close(link[0]);
		remember();
		send(link[1], &byte, 1, 0);
		_exit((int)recv(link[1], &byte, 1, 0));
	}
	recv(link[0], &byte, 1, 0);
}

static void obey(const char *line)
{
	pthread_t thread;

	for (long left = strtol(line, NULL, 10); left; left--)
		handle_request(left);
	if (strcmp(line, "flush\n") == 0)
		flush_cache();
	if (strcmp(line, "overflow\n") == 0)
		settings[strlen(line) + 1] = 0;
	if (strcmp(line, "thread\n") == 0 && pthread_create(&thread, NULL, do_nothing, NULL) == 0)
		pthread_join(thread, NULL);
	if (strcmp(line, "fork\n") == 0)
		start_worker();
}

int main(void)
{
	char line[64];

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for tests that attach */
	settings = malloc(10);
	setlinebuf(stdout);
	printf("%d\n", getpid());
	while (fgets(line, sizeof line, stdin)) {
		obey(line);
		wipe_stack();
		puts("ok");
	}
}
