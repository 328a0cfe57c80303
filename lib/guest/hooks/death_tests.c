/* What tells a death test from an accident: the child signals itself, and its parent waits. */
#include "guest/core/process.h"
#include "guest/core/suite_log.h"
#include "guest/hooks/start.h"
#include "guest/inspect/ending.h"
#include "guest/loader/originals.h"
#include "shared/base/compiler.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void before_own_signal(int number)
{
	/* No handler will run, so this is the last chance to check the guards. */
	if (number == SIGKILL)
		ending_before_exec();
	if (number)
		suite_log_own_signal(number);
}

EXPORTED int raise(int number)
{
	runtime_start();
	before_own_signal(number);
	return FIND_ORIGINAL(raise)(number);
}

EXPORTED int kill(pid_t pid, int number)
{
	runtime_start();
	if (pid == process.pid)
		before_own_signal(number);
	return FIND_ORIGINAL(kill)(pid, number);
}

static pid_t after_wait(pid_t child, const int *status)
{
	if (child > 0 && WIFSIGNALED(*status))
		suite_log_reaped(child, WTERMSIG(*status));
	return child;
}

EXPORTED pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
	int unwanted = 0;
	int *kept = status ? status : &unwanted;

	runtime_start();
	return after_wait(FIND_ORIGINAL(wait4)(pid, kept, options, usage), kept);
}

EXPORTED pid_t wait3(int *status, int options, struct rusage *usage)
{
	return wait4(-1, status, options, usage);
}

/* Not through wait4, in which a thread cannot be cancelled before glibc 2.31. */
EXPORTED pid_t waitpid(pid_t pid, int *status, int options)
{
	int unwanted = 0;
	int *kept = status ? status : &unwanted;

	runtime_start();
	__typeof__(waitpid) *original = FIND_ORIGINAL(waitpid);
	/* The archive's own system() comes here, also in a static program, which has no other. */
	pid_t child = original ? original(pid, kept, options)
	                       : (pid_t)syscall(SYS_wait4, pid, kept, options, NULL);

	return after_wait(child, kept);
}

EXPORTED pid_t wait(int *status)
{
	return waitpid(-1, status, 0);
}

EXPORTED int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
	runtime_start();
	int result = FIND_ORIGINAL(waitid)(type, id, info, options);

	if (result == 0 && info && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
		suite_log_reaped(info->si_pid, info->si_status);
	return result;
}
