#include "host/record/signal_monitor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	ANSWER_MILLISECONDS = 1000
};

static pid_t monitor = -1;
static int channel = -1;

/*
 * Otherwise `pkill heaptrace` would signal the monitor too. The recorder would take that for a
 * signal to the whole group, and not pass it on to the program.
 */
static void hide_command_name(void)
{
	char line[4096];
	int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	char *at = program_invocation_name;

	prctl(PR_SET_NAME, "(witness)");
	for (ssize_t size; (size = read(fd, line, sizeof line)) > 0; at += size)
		memset(at, 0, (size_t)size);
}

/* closefrom needs glibc 2.34. */
static void close_all_but_input(void)
{
	DIR *list = opendir("/proc/self/fd");

	if (!list)
		return;
	for (const struct dirent *entry; (entry = readdir(list));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDIN_FILENO && fd != dirfd(list))
			close(fd);
	}
	closedir(list);
}

static _Noreturn void answer_questions(int socket)
{
	int number;

	dup2(socket, STDIN_FILENO);
	close_all_but_input();
	hide_command_name();
	while (read(STDIN_FILENO, &number, sizeof number) == sizeof number) {
		sigset_t asked;

		sigemptyset(&asked);
		sigaddset(&asked, number);
		number = sigtimedwait(&asked, NULL, &(struct timespec){ 0 });
		send(STDIN_FILENO, &number, sizeof number, 0);
	}
	_exit(0);
}

/* The kernel signals a group's youngest member first, so the monitor knows before we ask. */
void signal_monitor_start(void)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return;
	monitor = fork();
	if (monitor == 0)
		answer_questions(ends[1]);
	close(ends[1]);
	channel = ends[0];
}

bool signal_monitor_has_seen(int number)
{
	struct pollfd answered = { channel, POLLIN, 0 };
	int seen = 0;

	return send(channel, &number, sizeof number, MSG_NOSIGNAL) > 0 &&
	       poll(&answered, 1, ANSWER_MILLISECONDS) == 1 &&
	       read(channel, &seen, sizeof seen) > 0 && seen == number;
}

void signal_monitor_stop(void)
{
	close(channel);
	if (monitor > 0 && kill(monitor, SIGCONT) == 0)
		waitpid(monitor, NULL, 0);
	channel = monitor = -1;
}
