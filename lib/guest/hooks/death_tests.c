/* What tells a death test from an accident: the child signals itself, and its parent waits. */
#include "guest/core/process.h"
#include "guest/core/suite_log.h"
#include "guest/hooks/start.h"
#include "guest/inspect/ending.h"
#include "guest/loader/dynamic.h"
#include "shared/base/compiler.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Looked up at each call, which is cheap beside a system call and adds nothing to the start. */
#define NEXT(name) ((__typeof__(name) *)next_definition(#name))

static void *next_definition(const char *name)
{
	runtime_start();
	return dynamic_find(dynamic_definer(dynamic_own_module()->l_next, name), name);
}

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
	before_own_signal(number);
	return NEXT(raise)(number);
}

EXPORTED int kill(pid_t pid, int number)
{
	if (pid == process.pid)
		before_own_signal(number);
	return NEXT(kill)(pid, number);
}

EXPORTED pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
	int unwanted;
	int *kept = status ? status : &unwanted;
	__typeof__(wait4) *next = NEXT(wait4);
	/* The archive's own system() comes here, also in a static program, which has no next. */
	pid_t child = next ? next(pid, kept, options, usage)
	                   : (pid_t)syscall(SYS_wait4, pid, kept, options, usage);

	if (child > 0 && WIFSIGNALED(*kept))
		suite_log_reaped(child, WTERMSIG(*kept));
	return child;
}

EXPORTED pid_t wait3(int *status, int options, struct rusage *usage)
{
	return wait4(-1, status, options, usage);
}

EXPORTED pid_t waitpid(pid_t pid, int *status, int options)
{
	return wait4(pid, status, options, NULL);
}

EXPORTED pid_t wait(int *status)
{
	return wait4(-1, status, 0, NULL);
}

EXPORTED int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
	int result = NEXT(waitid)(type, id, info, options);

	if (result == 0 && info && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
		suite_log_reaped(info->si_pid, info->si_status);
	return result;
}
