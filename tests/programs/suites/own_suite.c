/* A suite without a framework. Its arguments name its tests, and say what each does. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int heaptrace_mark(const char *name) __attribute__((weak));

static char *volatile sink;

static void die(const char *how)
{
	int ends[2];
	char byte;
	pid_t child = pipe(ends) == 0 ? fork() : -1;

	if (!child) {
		sink = malloc(8);
		if (strstr(how, "overflow"))
			sink[8] = 1;
		if (strstr(how, "outside") && close(ends[1]) == 0)
			pause();
		raise(strstr(how, "kill") ? SIGKILL : SIGABRT);
	}
	close(ends[1]);
	if (child < 0 || read(ends[0], &byte, 1) != 0)
		exit(2);
	if (strstr(how, "outside"))
		kill(child, strstr(how, "kill") ? SIGKILL : SIGABRT);
	if (!strstr(how, "unwaited"))
		wait(NULL);
	if (strstr(how, "failing"))
		exit(7);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (heaptrace_mark)
			heaptrace_mark(argv[i]);
		if (strstr(argv[i], "leak"))
			sink = malloc(32);
		if (strstr(argv[i], "die"))
			die(argv[i]);
		sink = NULL;
	}
	return 0;
}
