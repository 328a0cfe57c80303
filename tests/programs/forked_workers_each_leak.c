/*
 * Three forked workers never exec and each leaks one block, while the parent is clean and
 * ignores their status.
 */
#include "scrub.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char *settings;

__attribute__((noinline)) static void serve(size_t n)
{
	memset(malloc(n), 'w', n); /* SITE */
}

int main(void)
{
	settings = strdup("inherited by every worker");
	for (size_t i = 1; i <= 3; i++) {
		if (fork() == 0) {
			free(settings);
			serve(100 * i);
			scrub();
			exit(0);
		}
	}
	while (wait(NULL) > 0)
		;
	free(settings);
	return 0;
}
