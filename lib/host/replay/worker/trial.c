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

/*
 * Even in a throwaway process, a trace must not choose where to write. A stray write may land
 * only within WRITE_REACH of its block, which is enough to hit the allocator's header.
 */
static bool may_touch(const struct replayed_error *replayed, const char *byte)
{
	uintptr_t from_reach = (uintptr_t)byte - (uintptr_t)replayed->block + WRITE_REACH;

	return error_is_read(&replayed->error) ||
	       from_reach < replayed->error.size + 2 * (uint64_t)WRITE_REACH;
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

static _Noreturn void commit_and_exit(const struct replayed_error *replayed)
{
	const struct heap_error *error = &replayed->error;
	_Alignas(16) char on_stack[64] = { 0 };

	prctl(PR_SET_DUMPABLE, 0);
	dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
	alarm(TRIAL_SECONDS);
	if (error_is_bad_free(error)) {
		native_releasers[error->released_by](bad_pointer(replayed, on_stack + 32));
	} else {
		stray_access(replayed, may_touch);
		if (replayed->is_live)
			native_releasers[call_releasing(error->allocated_by)](replayed->block);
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

void native_repeat_error(struct replayed_error *replayed)
{
	struct replayed_error copy = *replayed;
	pid_t child = fork();
	int status;

	if (child == 0)
		commit_and_exit(&copy);
	if (child > 0 && waitpid(child, &status, 0) == child)
		replayed->outcome = outcome_of(status);
}
