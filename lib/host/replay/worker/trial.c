/* Shows what the native allocator makes of an error, in a copy of the process. */
#include "host/replay/worker/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	TRIAL_SECONDS = 2,
	WRITE_REACH = 16,
	CHURN_BLOCKS = 64,
	CHURN_BYTES = 16 << 20
};

/* Even in a copy, a trace must not get to write where it likes. This reaches a block's header. */
static bool may_touch(const struct staged_error *staged, const char *byte)
{
	uintptr_t from_reach = (uintptr_t)byte - (uintptr_t)staged->block + WRITE_REACH;

	return error_is_read(&staged->error) ||
	       from_reach < staged->error.size + 2 * (uint64_t)WRITE_REACH;
}

/* Many checks come only when the allocator next hands out or takes back such a block. */
static void churn(size_t size)
{
	void *blocks[CHURN_BLOCKS];
	size_t count = 0;

	do
		blocks[count++] = malloc(size);
	while (count < CHURN_BLOCKS && count * size < CHURN_BYTES);
	while (count)
		free(blocks[--count]);
}

static _Noreturn void commit_and_exit(const struct staged_error *staged)
{
	const struct heap_error *error = &staged->error;
	_Alignas(16) char on_stack[64] = { 0 };

	prctl(PR_SET_DUMPABLE, 0);
	dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
	alarm(TRIAL_SECONDS);
	if (error_is_bad_free(error)) {
		native_releasers[error->released_by](bad_pointer(staged, on_stack + 32));
	} else {
		stray_access(staged, may_touch);
		if (staged->is_live)
			native_releasers[call_releasing(error->allocated_by)](staged->block);
	}
	if (error->request)
		churn(error->size);
	_exit(EXIT_SUCCESS);
}

static enum error_outcome outcome_of(int status)
{
	if (WIFEXITED(status))
		return WEXITSTATUS(status) == EXIT_SUCCESS ? OUTCOME_UNNOTICED : OUTCOME_NOTICED;
	int signal = WTERMSIG(status);

	return signal == SIGABRT || signal == SIGILL || signal == SIGTRAP ? OUTCOME_NOTICED
	                                                                  : OUTCOME_CRASHED;
}

void native_commit(struct staged_error *staged)
{
	struct staged_error copy = *staged;
	pid_t child = fork();
	int status;

	if (child == 0)
		commit_and_exit(&copy);
	if (child > 0 && waitpid(child, &status, 0) == child)
		staged->outcome = outcome_of(status);
}
