/*
 * A block is overrun by one byte and freed, and the process is killed outright straight
 * afterwards.
 */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static volatile size_t length = 13;

int main(void)
{
	volatile char *name = malloc(length); /* SITE */

	for (size_t i = 0; i < length; i++)
		name[i] = 'n';
	name[length] = '\0';
	free((void *)name);
	kill(getpid(), SIGKILL);
	return 0;
}
