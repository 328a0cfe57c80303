#include "host/record/child.h"

#include "host/record/signal_monitor.h"
#include "host/util/memory.h"
#include "shared/session/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/*
 * The signals that the recorder handles. SIGPIPE and SIGXFSZ are among them because our own writes
 * can raise them, which must not end the recording.
 */
static const int taken_signals[] = { SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
	                             SIGALRM, SIGWINCH, SIGABRT, SIGPIPE, SIGXFSZ, SIGCHLD };
static struct sigaction earlier_actions[COUNT_OF(taken_signals)];
static struct session *session;
static _Atomic pid_t child;
static _Atomic bool stop_requested, group_was_interrupted;

static bool needs_passing_on(int number, const siginfo_t *info, pid_t pid)
{
	if (number == SIGCHLD)
		return false;
	if (signal_monitor_has_seen(number)) {
		group_was_interrupted |= number == SIGINT;
		return getpgid(pid) != getpgrp() && info->si_code <= 0;
	}
	if (info->si_code <= 0)
		return info->si_pid != pid && info->si_pid != getpid();
	return number == SIGALRM || number == SIGHUP;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	pid_t pid = child;

	(void)context;
	if (pid && needs_passing_on(number, info, pid))
		kill(pid, number);
	if (!pid &&
	    (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT))
		stop_requested = true;
	session_ring_doorbell(session);
	errno = saved_errno;
}

static void take_signals(void)
{
	struct sigaction action = { .sa_sigaction = on_signal,
		                    .sa_flags = SA_SIGINFO | SA_RESTART };

	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < COUNT_OF(taken_signals); i++)
		sigaction(taken_signals[i], &action, &earlier_actions[i]);
}

static void restore_signals(void)
{
	for (size_t i = 0; i < COUNT_OF(taken_signals); i++)
		sigaction(taken_signals[i], &earlier_actions[i], NULL);
}

void child_take_signals(const struct session_server *server)
{
	session = server->session;
	take_signals();
}

void child_release_signals(void)
{
	restore_signals();
	signal_monitor_stop();
}

/* Not posix_spawn, which cannot hand on an ignored signal that we have since taken. */
static pid_t start(char *const command[], char *const environment[], int *error)
{
	sigset_t all;
	sigset_t earlier;
	int report[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, report) != 0) {
		*error = errno;
		return -1;
	}
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &earlier);
	take_signals();
	pid_t pid = fork();

	if (pid == 0) {
		close(report[0]);
		/*
		 * Wait, with signals blocked, until the monitor runs. A signal that reaches us
		 * before then, both directly and passed on, is then delivered only once.
		 */
		if (read(report[1], error, sizeof *error) < 0)
			_exit(RECORD_FAILED);
		restore_signals();
		sigprocmask(SIG_SETMASK, &earlier, NULL);
		execvpe(command[0], command, environment);
		_exit(write(report[1], &errno, sizeof errno) < 0);
	}
	*error = pid < 0 ? errno : 0;
	close(report[1]);
	signal_monitor_start();
	shutdown(report[0], SHUT_WR);
	if (pid > 0 && read(report[0], error, sizeof *error) > 0) {
		waitpid(pid, NULL, 0);
		pid = -1;
	}
	close(report[0]);
	child = pid < 0 ? 0 : pid;
	sigprocmask(SIG_SETMASK, &earlier, NULL);
	return pid;
}

static bool cannot_run(const char *name, int error, int *status, struct failure *failure)
{
	*status = error == ENOENT ? RECORD_NOT_FOUND : RECORD_CANNOT_RUN;
	return failure_set(failure, "cannot run %s: %s", name, strerror(error));
}

bool child_exists(const char *name, int *status, struct failure *failure)
{
	char path[PATH_MAX];

	program_locate(name, true, path);
	if (*path != '/' && !strchr(name, '/'))
		return cannot_run(name, ENOENT, status, failure);
	return access(path, X_OK) == 0 || cannot_run(name, errno, status, failure);
}

pid_t child_start(const struct session_server *server, char *const command[], int *status,
                  struct failure *failure)
{
	char path[PATH_MAX];
	int error;

	program_locate(command[0], true, path);
	bool loadable = program_kind_of(path) == PROGRAM_ORDINARY;
	struct preload preload = { server->session->runtime_path, loadable ? server->value : NULL,
		                   loadable && server->session->mode == MODE_DEBUG };

	/* If we are being recorded ourselves, the program is ours and not that recorder's. */
	unsetenv(SESSION_VARIABLE);
	void *room = xmalloc(environment_room(environ, preload.runtime));
	char **environment = environment_suits(environ, &preload)
	                             ? environ
	                             : environment_with(environ, &preload, room);

	session = server->session;
	pid_t pid = start(command, environment, &error);

	free(room);
	if (pid < 0) {
		child_release_signals();
		cannot_run(command[0], error, status, failure);
	}
	return pid;
}

bool child_reap(int *wait_status)
{
	if (!child || waitpid(child, wait_status, WNOHANG) <= 0)
		return false;
	child = 0;
	return true;
}

bool child_stop_requested(void)
{
	return stop_requested;
}

bool child_group_was_interrupted(void)
{
	return group_was_interrupted;
}
