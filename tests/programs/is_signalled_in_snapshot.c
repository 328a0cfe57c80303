/* Waits in the call that its input names, which a signal that comes during a snapshot must end. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The first snapshot calls this while the program stands still. */
const char *__lsan_default_suppressions(void)
{
	kill(getpid(), SIGUSR1);
	return "";
}

static void on_signal(int number)
{
	(void)number;
}

int main(void)
{
	char name[16] = "";

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	if (!fgets(name, sizeof name, stdin))
		return 1;
	dprintf(STDOUT_FILENO, "ok\n");
	errno = 0;
	if (strcmp(name, "pause\n") == 0)
		pause();
	else if (strcmp(name, "sleep\n") == 0)
		sleep(3600);
	else
		getchar();
	return errno != EINTR;
}
