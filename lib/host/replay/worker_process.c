#include "host/replay/worker_process.h"

#include "host/util/hash.h"
#include "host/util/memory.h"
#include "host/util/proc_text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

enum {
	LOOK_MS = 250
};

static uint64_t status_bytes(const struct worker *worker, const char *name)
{
	return proc_status_number(worker->pid, name) << 10;
}

uint64_t worker_peak_bytes(const struct worker *worker)
{
	uint64_t peak = status_bytes(worker, "VmHWM");

	return peak > worker->own_bytes ? peak - worker->own_bytes : 0;
}

static char **environment_with(char *preload)
{
	char **variables = xcalloc((size_t)countargv(environ) + 2, sizeof *variables);
	size_t count = 0;

	for (char **variable = environ; *variable; variable++)
		if (strncmp(*variable, PRELOAD, strlen(PRELOAD)) != 0)
			variables[count++] = *variable;
	variables[count] = preload;
	return variables;
}

/* `descriptors` holds, at each WORKER_*_FD, the one to pass there or -1. Returns an errno. */
static int spawn(struct worker *worker, const char *program, const char *library, int *descriptors)
{
	char *preload = library ? xasprintf(PRELOAD "%s", library) : NULL;
	char **variables = environment_with(preload);
	const char *arguments[] = { program, library, NULL };
	int copies[WORKER_FD_END];
	posix_spawn_file_actions_t actions;

	posix_spawn_file_actions_init(&actions);
	for (int target = WORKER_SOCKET_FD; target < WORKER_FD_END; target++) {
		/* Out of the targets' range, so that none is replaced before it is passed. */
		copies[target] = fcntl(descriptors[target], F_DUPFD_CLOEXEC, WORKER_FD_END);
		if (copies[target] >= 0)
			posix_spawn_file_actions_adddup2(&actions, copies[target], target);
	}
	for (int target = STDOUT_FILENO; target <= STDERR_FILENO; target++)
		posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_WRONLY, 0);
	int error =
		posix_spawn(&worker->pid, program, &actions, NULL, (char **)arguments, variables);

	for (int target = WORKER_SOCKET_FD; target < WORKER_FD_END; target++)
		if (copies[target] >= 0)
			close(copies[target]);
	posix_spawn_file_actions_destroy(&actions);
	free((void *)variables);
	free(preload);
	return error;
}

/* The name for LD_PRELOAD, which splits at spaces and colons, and never looks in this folder. */
static char *preload_name(const char *library, int *descriptor)
{
	if (strpbrk(library, " :") && (*descriptor = open(library, O_RDONLY | O_CLOEXEC)) >= 0)
		return xasprintf("/proc/self/fd/%d", WORKER_LIBRARY_FD);
	return xasprintf("%s%s", !strchr(library, '/') && access(library, F_OK) == 0 ? "./" : "",
	                 library);
}

/* Returns the area's descriptor, or -1. */
static int create_area(struct worker *worker, const struct shared_area *settings)
{
	size_t size = area_size(settings);
	int descriptor = memfd_create("heaptrace-replay", MFD_CLOEXEC);

	if (descriptor < 0)
		return -1;
	void *memory = ftruncate(descriptor, (off_t)size) == 0
	                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
	                              descriptor, 0)
	                       : MAP_FAILED;

	if (memory == MAP_FAILED) {
		close(descriptor);
		return -1;
	}
	worker->area = memory;
	*worker->area = *settings;
	return descriptor;
}

static void reap(struct worker *worker)
{
	if (worker->pid > 0)
		waitpid(worker->pid, &worker->status, 0);
	worker->pid = 0;
}

/* Changes when any call returns, and while the pages of a huge block are being touched. */
static uint64_t progress_of(const struct worker *worker)
{
	uint64_t hash = status_bytes(worker, "VmRSS");

	for (size_t i = 0; i < MAX_LANES; i++)
		hash = hash_number(hash, (uintptr_t)worker->area->lanes[i].current);
	return hash;
}

/* Notes the call that a thread is in. The others may only be waiting for it. */
static void note_hanging_call(struct shared_area *area)
{
	for (size_t i = 0; i < MAX_LANES && !area->stopped_request; i++) {
		size_t index = ((uintptr_t)area->lanes[i].current - (uintptr_t)area->ops) /
		               sizeof(struct op);

		if (!area->lanes[i].current || index >= area->op_capacity ||
		    area_ops(area)[index].code > OP_RESIZE)
			continue;
		area->stopped_request = area_request_of(area, &area_ops(area)[index]);
		area->stopped_call = area_ops(area)[index].call;
	}
}

/* Counts looks rather than reading a clock, which would run on while we are both suspended. */
static void kill_if_it_hangs(struct worker *worker)
{
	struct pollfd socket = { .fd = worker->socket, .events = POLLIN };
	uint64_t last = 0;

	for (unsigned idle = 0; TEMP_FAILURE_RETRY(poll(&socket, 1, LOOK_MS)) == 0;) {
		uint64_t now = progress_of(worker);

		idle = now == last ? idle + 1 : 0;
		last = now;
		if (idle * (LOOK_MS / 1e3) < worker->patience)
			continue;
		worker->has_hung = true;
		note_hanging_call(worker->area);
		kill(worker->pid, SIGKILL);
		return;
	}
}

static bool await_answer(struct worker *worker, bool calls_allocator)
{
	char answer;

	if (calls_allocator)
		kill_if_it_hangs(worker);
	if (!worker->has_hung && TEMP_FAILURE_RETRY(read(worker->socket, &answer, 1)) == 1)
		return true;
	reap(worker);
	return false;
}

/* Returns an errno. */
static int launch(struct worker *worker, const char *program, const char *library,
                  const struct shared_area *settings)
{
	int descriptors[WORKER_FD_END] = {
		[WORKER_STDERR_FD] = STDERR_FILENO, [WORKER_LIBRARY_FD] = -1
	};
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
		return errno;
	char *name = library ? preload_name(library, &descriptors[WORKER_LIBRARY_FD]) : NULL;

	worker->socket = sockets[0];
	descriptors[WORKER_SOCKET_FD] = sockets[1];
	descriptors[WORKER_AREA_FD] = create_area(worker, settings);
	int error =
		descriptors[WORKER_AREA_FD] < 0 ? errno : spawn(worker, program, name, descriptors);

	for (int target = WORKER_SOCKET_FD; target < WORKER_FD_END; target++)
		if (target != WORKER_STDERR_FD && descriptors[target] >= 0)
			close(descriptors[target]);
	free(name);
	return error;
}

bool worker_start(struct worker *worker, const char *program, const char *library,
                  const struct shared_area *settings, double patience, struct failure *failure)
{
	struct failure reason;

	*worker = (struct worker){ .socket = -1, .patience = patience };
	int error = launch(worker, program, library, settings);

	if (error || !worker->area)
		return failure_set(failure, "cannot start %s: %s", program, strerror(error));
	if (!await_answer(worker, true)) {
		worker_explain(worker, &reason);
		return failure_set(failure, "cannot replay on %s: %s",
		                   library ? library : "this machine", reason.message);
	}
	worker->own_bytes = status_bytes(worker, "RssFile") + status_bytes(worker, "RssShmem");
	return true;
}

bool worker_order(struct worker *worker, char order)
{
	send(worker->socket, &order, 1, MSG_NOSIGNAL);
	return await_answer(worker, order == ORDER_RUN_BATCH);
}

void worker_explain(const struct worker *worker, struct failure *failure)
{
	const struct shared_area *area = worker->area;
	bool is_in_call = area->stopped_request && area->stopped_call < CALL_COUNT;

	if (worker->has_hung)
		failure_set(failure, "hang in %s: no progress for %g s (--timeout gives it longer)",
		            is_in_call ? call_name(area->stopped_call)
		                       : "starting or ending a thread or the process",
		            worker->patience);
	else if (area->problem[0])
		failure_set(failure, "%.*s", (int)sizeof area->problem, area->problem);
	else if (WIFEXITED(worker->status))
		failure_set(failure, "the process exited with status %d",
		            WEXITSTATUS(worker->status));
	else if (is_in_call)
		failure_set(failure, "crash in %s, or in using its block: %s",
		            call_name(area->stopped_call), strsignal(WTERMSIG(worker->status)));
	else
		failure_set(failure, "the process died: %s", strsignal(WTERMSIG(worker->status)));
}

bool worker_end(struct worker *worker)
{
	if (worker->pid > 0) {
		shutdown(worker->socket, SHUT_WR);
		kill_if_it_hangs(worker);
		reap(worker);
	}
	return !worker->has_hung;
}

void worker_release(struct worker *worker)
{
	if (worker->area)
		worker_end(worker);
	if (worker->socket >= 0)
		close(worker->socket);
	if (worker->area)
		munmap(worker->area, area_size(worker->area));
}
