/*
 * A process forks repeatedly while two other threads are inside malloc and free, and each child
 * allocates too.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int stop, running;

static void *churn(void *arg)
{
	running++;
	for (unsigned i = 0; !stop; i++) {
		free(malloc(1500 + i % 4000));
		if (i % 512 == 0)
			usleep(1);
	}
	return arg;
}

int main(int argc, char **argv)
{
	pthread_t t[2];
	int bad = 0;

	if (argc == 2)
		return 0;
	for (int i = 0; i < 2; i++)
		pthread_create(&t[i], NULL, churn, NULL);
	while (running < 2)
		usleep(100);
	for (int i = 0; i < 12 && !bad; i++) {
		int status;
		pid_t pid = fork();
		if (pid == 0) {
			alarm(5); /* a deadlocked child must not outlive the run */
			for (size_t n = 1500; n < 5500; n += 16)
				free(malloc(n));
			/* exec drops the blocks that the vanished threads were holding */
			execl(argv[0], argv[0], "child", (char *)NULL);
			_exit(9);
		}
		bad = pid < 0 || waitpid(pid, &status, 0) != pid || status != 0;
	}
	stop = 1;
	for (int i = 0; i < 2; i++)
		pthread_join(t[i], NULL);
	return bad;
}
