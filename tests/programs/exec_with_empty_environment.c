/* A program replaces itself using an empty environment, and the new image leaks. */
#include "scrub.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) static void leak(void)
{
	memset(malloc(88), 'e', 88); /* SITE */
}

int main(int argc, char **argv)
{
	char *args[] = { argv[0], "second", NULL };
	char *env[] = { NULL };

	if (argc > 1) {
		leak();
		scrub();
		return 0;
	}
	execve(argv[0], args, env);
	return 2;
}
