#include "host/sweep/runner.h"

#include "host/util/memory.h"
#include "shared/base/invariant.h"
#include "shared/system/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	POLL_NANOSECONDS = 50000000,
	GRACE_SECONDS = 3,
	/* A run that hangs may print without end. */
	MAX_OUTPUT_BYTES = 16 << 20
};

static double now(void)
{
	return (double)kernel_nanoseconds() / 1e9;
}

static void await_signals(struct runner *runner)
{
	static const int numbers[] = { SIGCHLD, SIGINT, SIGTERM, SIGHUP };
	struct sigaction action;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&runner->awaited);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&runner->awaited, numbers[i]);
	sigprocmask(SIG_BLOCK, &runner->awaited, &runner->earlier_mask);
}

bool runner_open(struct runner *runner, char *const command[], unsigned jobs,
                 struct failure *failure)
{
	*runner = (struct runner){ .command = command, .jobs = jobs };
	runner->folder = concat(choose_tmpdir(), "heaptrace-sweep-XXXXXX", NULL);
	if (!mkdtemp(runner->folder)) {
		failure_set(failure, "cannot create %s: %s", runner->folder, strerror(errno));
		free(runner->folder);
		return false;
	}
	runner->runs = xcalloc(jobs, sizeof *runner->runs);
	await_signals(runner);
	return true;
}

static void forget(struct run *run)
{
	if (run->output > 0)
		close(run->output);
	if (run->failure)
		munmap(run->failure, sizeof *run->failure);
	if (run->trace)
		unlink(run->trace);
	free(run->trace);
	*run = (struct run){ 0 };
}

/* Until it is reaped, its number cannot be another group's. */
static void reap(struct runner *runner, struct run *run)
{
	kill(run->pid, SIGKILL);
	kill(-run->pid, SIGKILL);
	waitpid(run->pid, NULL, 0);
	run->pid = 0;
	run->seconds = now() - run->started;
	runner->running--;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
	(void)info, (void)type, (void)place;
	return remove(path);
}

void runner_close(struct runner *runner)
{
	for (struct run *run = runner->runs; run < runner->runs + runner->jobs; run++) {
		if (run->pid)
			reap(runner, run);
		forget(run);
	}
	nftw(runner->folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
	free(runner->folder);
	free(runner->runs);
	sigprocmask(SIG_SETMASK, &runner->earlier_mask, NULL);
}

static _Noreturn void record_in_child(const struct runner *runner, const struct run *run,
                                      struct record_options options)
{
	struct record_outcome outcome;
	struct rlimit cores;

	setsid();
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	getrlimit(RLIMIT_CORE, &cores);
	cores.rlim_cur = 0;
	setrlimit(RLIMIT_CORE, &cores);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(run->output, STDOUT_FILENO);
	dup2(run->output, STDERR_FILENO);
	sigprocmask(SIG_SETMASK, &runner->earlier_mask, NULL);
	options.output = run->trace;
	options.print_line = NULL;
	_exit(!record_run(&options, runner->command, &outcome, run->failure));
}

static bool prepare(const struct runner *runner, struct run *run)
{
	void *shared = mmap(NULL, sizeof *run->failure, PROT_READ | PROT_WRITE,
	                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int output = memfd_create("output", MFD_CLOEXEC);

	run->failure = shared == MAP_FAILED ? NULL : shared;
	run->trace = xasprintf("%s/%td.bin", runner->folder, run - runner->runs);
	/* Clear of the standard streams, some of which may be closed. */
	run->output = fcntl(output, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(output);
	return run->failure && fcntl(run->output, F_SETFL, O_APPEND) == 0;
}

bool runner_start(struct runner *runner, struct record_options options, size_t tag,
                  double limit_seconds, struct failure *failure)
{
	struct run *run = runner->runs;

	invariant(runner->running < runner->jobs);
	while (run->pid)
		run++;
	forget(run);
	pid_t pid = prepare(runner, run) ? fork() : -1;

	if (pid < 0)
		return failure_set(failure, "cannot start a run: %s", strerror(errno));
	if (pid == 0)
		record_in_child(runner, run, options);
	run->pid = pid;
	run->tag = tag;
	run->started = now();
	run->deadline = run->started + limit_seconds;
	runner->running++;
	return true;
}

/* True once it has ended, or must. */
static bool supervise(struct run *run)
{
	siginfo_t ending = { 0 };
	struct stat output;

	if (waitid(P_PID, (id_t)run->pid, &ending, WEXITED | WNOHANG | WNOWAIT) != 0 ||
	    ending.si_pid)
		return true;
	if (fstat(run->output, &output) == 0 && output.st_size > MAX_OUTPUT_BYTES &&
	    ftruncate(run->output, MAX_OUTPUT_BYTES) != 0)
		return true;
	if (now() < run->deadline)
		return false;
	if (run->timed_out)
		return true;
	kill(-run->pid, SIGABRT);
	run->timed_out = true;
	run->deadline = now() + GRACE_SECONDS;
	return false;
}

const struct run *runner_wait(struct runner *runner)
{
	struct timespec timeout = { 0 };

	while (runner->running && !runner->interrupted) {
		int number = sigtimedwait(&runner->awaited, NULL, &timeout);

		runner->interrupted = number > 0 && number != SIGCHLD;
		timeout.tv_nsec = POLL_NANOSECONDS;
		for (struct run *run = runner->runs; run < runner->runs + runner->jobs; run++) {
			if (run->pid && supervise(run)) {
				reap(runner, run);
				return run;
			}
		}
	}
	return NULL;
}
