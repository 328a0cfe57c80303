#include "host/record/snapshot_client.h"

#include "host/util/proc_text.h"

#include <errno.h>
#include <unistd.h>

/* False if that is no recorder, or not the one of `pid`. */
static bool ask(pid_t recorder, pid_t pid, struct snapshot_answers *answers)
{
	struct sockaddr_un address;
	socklen_t length = snapshot_address(recorder, &address);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct snapshot_answer answer;

	if (fd < 0)
		return false;
	/* Any user can bind an abstract socket name, so check who is listening. */
	if (connect(fd, (struct sockaddr *)&address, length) == 0 &&
	    snapshot_peer(fd).pid == recorder && send(fd, &pid, sizeof pid, MSG_NOSIGNAL) > 0) {
		while (recv(fd, &answer, sizeof answer, 0) == sizeof answer) {
			answer.text[sizeof answer.text - 1] = '\0';
			array_push(&answers->all, answer);
		}
	}
	close(fd);
	return answers->all.count;
}

/*
 * Asks the recorders whose sessions the process has mapped: those that were attached to it earlier
 * may be among them. False if there is none.
 */
static bool ask_recorders_in_maps(pid_t pid, struct snapshot_answers *answers)
{
	static const char label[] = "/memfd:" SESSION_MEMORY_PREFIX;
	char *maps = proc_text("/proc/%d/maps", pid);
	pid_t named = 0;

	for (char *at = maps; !answers->all.count && (at = strstr(at, label));) {
		pid_t previous = named;

		named = (pid_t)strtol(at + strlen(label), &at, 10);
		if (named != previous)
			ask(named, pid, answers);
	}
	free(maps);
	return named;
}

static bool is_another_users(pid_t pid)
{
	return geteuid() && (uid_t)proc_status_number(pid, "Uid") != geteuid();
}

bool snapshot_request(pid_t pid, struct snapshot_answers *answers, struct failure *failure)
{
	if (!proc_status_number(pid, "Pid"))
		return failure_set(failure, "there is no process %d", pid);
	if (ask(pid, pid, answers))
		return true;
	/*
	 * Two ways to find the recorder, as each can fail: a daemon no longer has it as an
	 * ancestor, and a process that is not dumpable hides its maps.
	 */
	bool named = ask_recorders_in_maps(pid, answers);

	if (answers->all.count)
		return true;
	for (pid_t above = pid; !named && (above = (pid_t)proc_status_number(above, "PPid"));)
		if (ask(above, pid, answers))
			return true;
	if (is_another_users(pid))
		return failure_set(failure, "process %d belongs to another user", pid);
	return failure_set(
		failure, "process %d is not being recorded: start it with 'heaptrace record'", pid);
}
