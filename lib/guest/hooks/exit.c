/* The endings that run no exit handler, and the forks that run no fork handler. */

#include "guest/core/settings.h"
#include "guest/hooks/start.h"
#include "guest/inspect/ending.h"
#include "guest/loader/originals.h"
#include "shared/system/fork_wipe.h"

#include <fcntl.h>
#include <paths.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

/* An exported name's address may be a stub in the executable, and would match no frame. */
static _Noreturn void exit_at_once(int status)
{
	ending_by_exit((uintptr_t)exit_at_once, status);
}

EXPORTED void _exit(int status) __attribute__((alias("exit_at_once")));
EXPORTED void _Exit(int status) __attribute__((alias("exit_at_once")));

/* libc's own would end the parent behind our back. */
EXPORTED int daemon(int keep_directory, int keep_streams)
{
	pid_t child = fork();

	if (child > 0)
		exit_at_once(0);
	if (child < 0 || setsid() < 0)
		return -1;
	if (!keep_directory)
		kernel_call(SYS_chdir, "/");
	if (keep_streams)
		return 0;
	int null = open(_PATH_DEVNULL, O_RDWR);

	for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);
	return null < 0 ? -1 : 0;
}

#if !__GLIBC_PREREQ(2, 34)
pid_t _Fork(void);
#endif

/*
 * It runs no fork handler, and not every kernel wipes our pages in the child. A program that probes
 * for it finds this one even before glibc 2.34, and then gets what it would have fallen back on.
 */
EXPORTED pid_t _Fork(void)
{
	runtime_start();
	__typeof__(_Fork) *original = FIND_ORIGINAL(_Fork);

	if (!original)
		return fork();
	pid_t child = original();

	if (!child)
		fork_wipe_in_child();
	return child;
}

struct clone_start {
	int (*function)(void *);
	void *argument;
};

/* A return would end the child by a bare system call. */
static int run_cloned(void *argument)
{
	const struct clone_start *start = argument;

	fork_wipe_in_child();
	exit_at_once(start->function(start->argument));
}

EXPORTED int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
	struct clone_start start = { function, argument };
	va_list rest;

	runtime_start();
	va_start(rest, argument);
	pid_t *parent_tid = va_arg(rest, pid_t *);
	void *tls = va_arg(rest, void *);
	pid_t *child_tid = va_arg(rest, pid_t *);

	va_end(rest);
	if (function && settings.is_active && !(flags & (CLONE_VM | CLONE_SETTLS)))
		return ORIGINAL(clone)(run_cloned, stack, flags, &start, parent_tid, tls,
		                       child_tid);
	return ORIGINAL(clone)(function, stack, flags, argument, parent_tid, tls, child_tid);
}
