#include "host/record/snapshots.h"

#include "host/record/snapshot_protocol.h"
#include "host/util/proc_text.h"
#include "shared/system/stop_signal.h"

#include <glob.h>
#include <unistd.h>

enum {
	LISTEN_INTERVAL_US = 10000,
	SIGNAL_INTERVAL_US = 2000,
	/* A thread that has not begun the snapshot by now gives way to the next. */
	THREAD_TIMEOUT_US = 250000,
	PROCESS_TIMEOUT_US = 10000000,
	CLIENT_TIMEOUT_US = 500000
};

struct target {
	uint32_t process, pid;
	enum {
		TARGET_ASKED,
		TARGET_SCANNING,
		TARGET_DONE,
		TARGET_GONE
	} stage;
	char *problem; /* why it is done without a snapshot */
};

struct snapshots {
	int listener, client; /* or -1 */
	char *trace_path;
	uint64_t next_poll_us, accepted_us;
	uint32_t number;
	ARRAY(struct target) targets; /* none until the request has been read */
};

struct snapshots *snapshots_open(const char *trace_path)
{
	struct snapshots *snapshots = xcalloc(1, sizeof *snapshots);
	struct sockaddr_un address;
	socklen_t length = snapshot_address(getpid(), &address);

	snapshots->trace_path = lrealpath(trace_path);
	snapshots->client = -1;
	snapshots->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (bind(snapshots->listener, (struct sockaddr *)&address, length) == 0)
		listen(snapshots->listener, SOMAXCONN);
	return snapshots;
}

static void answer(const struct snapshots *snapshots, uint32_t pid, const char *problem)
{
	struct snapshot_answer message = { .number = problem ? 0 : snapshots->number, .pid = pid };

	snprintf(message.text, sizeof message.text, "%s",
	         problem ? problem : snapshots->trace_path);
	send(snapshots->client, &message, sizeof message, MSG_NOSIGNAL);
}

static void hang_up(struct recorder *recorder)
{
	struct snapshots *snapshots = recorder->snapshots;

	recorder->server.session->wanted_snapshot = 0;
	for (size_t i = 0; i < snapshots->targets.count; i++)
		free(snapshots->targets.items[i].problem);
	array_free(&snapshots->targets);
	close(snapshots->client);
	snapshots->client = -1;
}

static void accept_client(struct recorder *recorder)
{
	struct snapshots *snapshots = recorder->snapshots;
	struct timeval timeout = { .tv_usec = CLIENT_TIMEOUT_US };

	snapshots->client = accept4(snapshots->listener, NULL, NULL, SOCK_CLOEXEC);
	if (snapshots->client < 0)
		return;
	uid_t user = snapshot_peer(snapshots->client).uid;

	snapshots->accepted_us = recorder->time_us;
	setsockopt(snapshots->client, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
	if (user && user != geteuid())
		hang_up(recorder);
}

static bool is_running(const struct process *process)
{
	return process->phase == PHASE_RUNNING && !process->is_dead && !process->is_finishing;
}

/* `pid` may be our own, which stands for all. */
static bool is_meant(pid_t pid, uint32_t other)
{
	return pid == getpid() || (pid && (uint32_t)pid == other);
}

/*
 * A process in exec must not be signalled: the signal would stay pending, and kill the new program,
 * which has no handler yet. The runtime announces each exec and waits until we have read that.
 */
static bool may_be_in_exec(const struct recorder *recorder, pid_t pid)
{
	for (size_t i = 0; i < recorder->launches.count; i++)
		if (is_meant(pid, recorder->launches.items[i].pid))
			return true;
	return false;
}

static void read_request(struct recorder *recorder)
{
	struct snapshots *snapshots = recorder->snapshots;
	pid_t pid = 0;
	bool has_request = recv(snapshots->client, &pid, sizeof pid, MSG_DONTWAIT | MSG_PEEK) >= 0;

	if ((!has_request || may_be_in_exec(recorder, pid)) &&
	    recorder->time_us < snapshots->accepted_us + CLIENT_TIMEOUT_US)
		return;
	/* Left unread, it would reset the connection before the answers are read. */
	recv(snapshots->client, &pid, sizeof pid, MSG_DONTWAIT);
	for (size_t i = 0; i < recorder->processes.count; i++) {
		const struct process *process = recorder->processes.items[i];
		uint32_t other = process->info.pid;

		if (is_running(process) &&
		    is_meant(pid, process->begin.pid_is_foreign ? 0 : other) &&
		    !may_be_in_exec(recorder, (pid_t)other))
			array_push(&snapshots->targets,
			           (struct target){ .process = process->number, .pid = other });
	}
	if (snapshots->targets.count) {
		snapshots->number = ++recorder->server.session->last_snapshot;
		recorder->server.session->wanted_snapshot = snapshots->number;
		return;
	}
	if (pid == getpid())
		answer(snapshots, (uint32_t)pid, "It is recording no process at the moment.");
	hang_up(recorder);
}

/*
 * An exec made as a raw system call is not announced, so look whether the session is still mapped.
 * Maps that we may not read count as still having it.
 */
static bool has_left_session(const char *task)
{
	char *maps = proc_text("%s/maps", task);
	bool has_left = *maps && !strstr(maps, SESSION_MEMORY_PREFIX) && !strstr(maps, "/SYSV");

	free(maps);
	return has_left;
}

/* NULL, or why this will not work. */
static const char *signal_thread(uint32_t pid, const char *task)
{
	if (has_left_session(task))
		return "It has become a program that is not being recorded.";
	char *status = proc_text("%s/status", task);
	char state = *proc_status_field(status, "State");
	bool is_stopped = state == 'T' || state == 't';

	if (!is_stopped && stop_signal_is_in(status, "\nSigCgt:") &&
	    !stop_signal_is_in(status, "\nSigPnd:") && !stop_signal_is_in(status, "\nSigBlk:")) {
		char *call = proc_text("%s/syscall", task);

		stop_signal_send(pid, strtol(lbasename(task), NULL, 10), STOP_TO_SNAPSHOT, call);
		free(call);
	}
	free(status);
	return is_stopped ? "It is stopped; let it continue first." : NULL;
}

static const char *signal_process(uint32_t pid, uint64_t waited_us)
{
	char *pattern = xasprintf("/proc/%" PRIu32 "/task/*", pid);
	const char *problem = NULL;
	glob_t tasks;

	if (glob(pattern, GLOB_NOSORT, NULL, &tasks) == 0)
		problem = signal_thread(
			pid, tasks.gl_pathv[waited_us / THREAD_TIMEOUT_US % tasks.gl_pathc]);
	globfree(&tasks);
	free(pattern);
	return problem;
}

static const char *ask(const struct recorder *recorder, const struct process *process)
{
	uint64_t waited_us = recorder->time_us - recorder->snapshots->accepted_us;

	if (process->begin.pid_is_foreign)
		return "It is in another pid namespace; run heaptrace record inside that one.";
	if (process->lost_events)
		return "Some of its events were lost, so it cannot be scanned.";
	if (waited_us > PROCESS_TIMEOUT_US)
		return "It did not answer within 10 seconds; it may have blocked signal 33.";
	return may_be_in_exec(recorder, (pid_t)process->info.pid)
	               ? NULL
	               : signal_process(process->info.pid, waited_us);
}

static void settle(struct target *target, const char *problem)
{
	target->stage = TARGET_DONE;
	target->problem = problem ? xstrdup(problem) : NULL;
}

/* The pid's latest image. */
static struct process *process_of(const struct recorder *recorder, const struct target *target)
{
	struct process *found = NULL;

	for (size_t i = 0; i < recorder->processes.count; i++) {
		struct process *process = recorder->processes.items[i];

		if (is_running(process) &&
		    (process->number == target->process ||
		     (process->info.pid == target->pid && !process->begin.pid_is_foreign)))
			found = process;
	}
	return found;
}

/* Whether nothing more is to be expected of it. */
static bool advance(struct recorder *recorder, struct target *target)
{
	if (target->stage >= TARGET_DONE)
		return true;
	struct process *process = process_of(recorder, target);
	const char *problem = NULL;

	if (!process) {
		target->stage = TARGET_GONE;
		return true;
	}
	target->process = process->number;
	/* Its older blocks are unknown, so it cannot be scanned. The note still bounds a window. */
	if (process->is_attached) {
		recorder_note(recorder, process, NULL,
		              &(struct trace_note){ NOTE_SCAN_BEGIN,
		                                    .scan.snapshot = recorder->snapshots->number });
		settle(target, NULL);
		return true;
	}
	if (target->stage == TARGET_ASKED)
		problem = ask(recorder, process);
	if (problem)
		settle(target, problem);
	return problem;
}

static void write_through(struct recorder *recorder)
{
	modules_finish_symbolizing(recorder->module_table);
	recorder_flush(recorder);
	trace_writer_wait(recorder->writer);
}

/* A process that ended meanwhile gets no answer, unless all did: it had its own scan at exit. */
static void answer_all(struct recorder *recorder)
{
	const struct snapshots *snapshots = recorder->snapshots;
	size_t answered = 0;

	write_through(recorder);
	for (size_t i = 0; i < snapshots->targets.count; i++) {
		const struct target *target = &snapshots->targets.items[i];

		if (target->stage == TARGET_DONE) {
			answer(snapshots, target->pid, target->problem);
			answered++;
		}
	}
	if (!answered)
		answer(snapshots, snapshots->targets.items[0].pid, "It has ended.");
	hang_up(recorder);
}

void snapshots_poll(struct recorder *recorder)
{
	struct snapshots *snapshots = recorder->snapshots;
	bool is_over = true;

	if (recorder->time_us < snapshots->next_poll_us)
		return;
	/* The request waits a round, in which we learn of all that began before it was made. */
	if (snapshots->client < 0)
		accept_client(recorder);
	else if (!snapshots->targets.count)
		read_request(recorder);
	for (size_t i = 0; i < snapshots->targets.count; i++)
		is_over &= advance(recorder, &snapshots->targets.items[i]);
	/* To wait for the holders would leave the rings unread, and so stop the program. */
	if (snapshots->targets.count && is_over && !modules_have_tasks(recorder->module_table))
		answer_all(recorder);
	snapshots->next_poll_us = recorder->time_us +
	                          (snapshots->client < 0 ? LISTEN_INTERVAL_US : SIGNAL_INTERVAL_US);
}

void snapshots_take_message(struct recorder *recorder, const struct process *process,
                            enum message_kind kind, uint32_t number, const char *gap)
{
	struct snapshots *snapshots = recorder->snapshots;

	for (size_t i = 0; number == snapshots->number && i < snapshots->targets.count; i++) {
		struct target *target = &snapshots->targets.items[i];

		if (target->process != process->number || target->stage >= TARGET_DONE)
			continue;
		if (kind == MESSAGE_SNAPSHOT_BEGIN)
			target->stage = TARGET_SCANNING;
		else
			settle(target, *gap ? gap : NULL);
	}
}

void snapshots_close(struct recorder *recorder)
{
	struct snapshots *snapshots = recorder->snapshots;

	if (snapshots->targets.count)
		answer_all(recorder);
	if (snapshots->client >= 0)
		hang_up(recorder);
	if (snapshots->listener >= 0)
		close(snapshots->listener);
	free(snapshots->trace_path);
	free(snapshots);
}
