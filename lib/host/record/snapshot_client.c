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

/* The recorder whose session the process has mapped, or 0. */
static pid_t recorder_in_maps(pid_t pid)
{
	static const char label[] = "/memfd:" SESSION_MEMORY_PREFIX;
	char *maps = proc_text("/proc/%d/maps", pid);
	const char *at = strstr(maps, label);
	pid_t found = at ? (pid_t)strtol(at + strlen(label), NULL, 10) : 0;

	free(maps);
	return found;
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
	pid_t named = recorder_in_maps(pid);

	if (named && ask(named, pid, answers))
		return true;
	for (pid_t above = pid; !named && (above = (pid_t)proc_status_number(above, "PPid"));)
		if (ask(above, pid, answers))
			return true;
	if (is_another_users(pid))
		return failure_set(failure, "process %d belongs to another user", pid);
	return failure_set(
		failure, "process %d is not being recorded: start it with 'heaptrace record'", pid);
}
