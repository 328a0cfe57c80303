/* app PATH: what happens when the allocation marked in that function fails. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int crashes(void)
{
	char *text = malloc(8); /* fails */

	*text = 0;
	free(text);
	return 0;
}

static int leaks(void)
{
	char *first = malloc(8);

	if (!first)
		return -1;
	char *second = malloc(8); /* fails */

	if (!second)
		return -1;
	free(first);
	free(second);
	return 0;
}

static int frees_twice(void)
{
	char *first = malloc(8);

	if (!first)
		return -1;
	char *second = realloc(first, 80); /* fails */

	if (!second)
		free(first);
	free(second ? second : first);
	return 0;
}

static int hangs(void)
{
	char *text = malloc(8); /* fails */

	while (!text)
		pause();
	free(text);
	return 0;
}

static int hangs_deafly(void)
{
	signal(SIGABRT, SIG_IGN);
	return hangs();
}

static int aborts_silently(void)
{
	char *text = malloc(8); /* fails */

	if (!text)
		abort();
	free(text);
	return 0;
}

static void *crash_in_thread(void *unused)
{
	crashes();
	return NULL;
}

static int crashes_in_thread(void)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, crash_in_thread, NULL) || pthread_join(thread, NULL);
}

static int handles_all(void)
{
	char *first = malloc(8);
	char *second = first ? calloc(1, 8) : NULL;

	free(first);
	if (!second)
		return -1;
	char *third = strdup("text");

	if (!third) {
		perror("strdup");
		exit(2);
	}
	char *fourth = malloc(8);

	if (!fourth) {
		fputs("out of memory\n", stderr);
		abort();
	}
	free(second);
	free(third);
	free(fourth);
	return 0;
}

static int always_leaks(void)
{
	return malloc(8) ? handles_all() : -1;
}

static int differs_the_first_time(void)
{
	if (symlink("app", "has_run") == 0)
		free(malloc(8));
	return 0;
}

#define PATH(name) (strcmp(argv[1], #name) == 0 && name())

int main(int argc, char **argv)
{
	char *settings = malloc(8);

	fputs("starting\n", stderr);
	if (!settings)
		return 1;
	if (PATH(crashes) || PATH(leaks) || PATH(frees_twice) || PATH(hangs) ||
	    PATH(hangs_deafly) || PATH(aborts_silently) || PATH(crashes_in_thread) ||
	    PATH(handles_all) || PATH(always_leaks) || PATH(differs_the_first_time)) {
		fputs("giving up\n", stderr);
		return 1;
	}
	free(settings);
	return 0;
}
