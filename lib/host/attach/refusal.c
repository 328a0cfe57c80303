#include "host/attach/refusal.h"

#include "host/util/memory.h"
#include "host/util/proc_text.h"
#include "shared/session/session.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t number_in(const char *status, const char *name)
{
	return strtoull(proc_status_field(status, name), NULL, 10);
}

/* A container's filter binds us too, and lets programs load libraries. Another one may not. */
static bool has_own_filter(const char *status)
{
	return number_in(status, "Seccomp") == SECCOMP_MODE_STRICT ||
	       number_in(status, "Seccomp") > proc_status_number(getpid(), "Seccomp") ||
	       number_in(status, "Seccomp_filters") >
	               proc_status_number(getpid(), "Seccomp_filters");
}

static bool is_in_other_namespace(pid_t pid)
{
	char *path = xasprintf("/proc/%d/ns/pid", pid);
	struct stat info;
	bool differs = stat(path, &info) == 0 && info.st_ino != own_pid_namespace();

	free(path);
	return differs;
}

static const char *obstacle_in(pid_t pid, const char *status, bool ignores_seccomp)
{
	char state = *proc_status_field(status, "State");

	if (!*status)
		return "there is no such process";
	if (pid == getpid())
		return "it is heaptrace itself";
	if (number_in(status, "Tgid") != (uint64_t)pid)
		return "that is a thread; give the ID of its process";
	if (state == 'Z' || state == 'X')
		return "it has ended, or its first thread has";
	if (number_in(status, "TracerPid"))
		return "a debugger or tracer is attached to it; detach that first";
	if (state == 'T')
		return "it is stopped; let it continue first";
	if (is_in_other_namespace(pid))
		return "it is in another pid namespace; run heaptrace inside its container";
	if (strncmp(proc_status_field(status, "x86_Thread_features"), "shstk", 5) == 0)
		return "it has a shadow stack; start it under heaptrace record instead";
	if (!ignores_seccomp && has_own_filter(status))
		return "it has a seccomp filter, which may kill it for loading a library; if the "
		       "filter allows that, add --ignore-seccomp";
	return NULL;
}

bool refusal_set(pid_t pid, const char *reason, struct failure *failure)
{
	return failure_set(failure, "cannot attach to process %d: %s", pid, reason);
}

bool refusal_check_status(pid_t pid, bool ignores_seccomp, struct failure *failure)
{
	char *status = proc_text("/proc/%d/status", pid);
	const char *obstacle = obstacle_in(pid, status, ignores_seccomp);

	free(status);
	return !obstacle || refusal_set(pid, obstacle, failure);
}

static const char *reason_for_denial(pid_t pid)
{
	char *setting = proc_text("/proc/sys/kernel/yama/ptrace_scope");
	long scope = strtol(setting, NULL, 10);

	free(setting);
	if (scope >= 3)
		return "ptrace is turned off until the next boot (kernel.yama.ptrace_scope is 3); "
		       "start the program under heaptrace record instead";
	if (geteuid() && (uid_t)proc_status_number(pid, "Uid") != geteuid())
		return "ptrace is refused, as it belongs to another user; run heaptrace as that "
		       "user, or with sudo";
	if (geteuid() && scope)
		return "ptrace is refused by kernel.yama.ptrace_scope; run heaptrace with sudo, or "
		       "first run 'sudo sysctl kernel.yama.ptrace_scope=0'";
	if (geteuid())
		return "ptrace is refused, as the process is not dumpable or a sandbox forbids it; "
		       "run heaptrace with sudo, or start the container with --cap-add=SYS_PTRACE";
	return "ptrace is refused by a sandbox or a security policy; start the container with "
	       "--cap-add=SYS_PTRACE, or the program under heaptrace record";
}

bool refusal_explain_denial(pid_t pid, int error, struct failure *failure)
{
	bool is_denial = error == EPERM || error == EACCES || error == ENOSYS;

	return refusal_check_status(pid, true, failure) &&
	       refusal_set(pid, is_denial ? reason_for_denial(pid) : strerror(error), failure);
}
