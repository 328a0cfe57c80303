/* To be preloaded into the recorder: kills it at ptrace call number $KILL_AT, or denies them all.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

long ptrace(int request, pid_t pid, void *address, void *data);

long ptrace(int request, pid_t pid, void *address, void *data)
{
	static long calls;
	const char *last = getenv("KILL_AT");

	if (!last) {
		errno = EPERM;
		return -1;
	}
	if (++calls == strtol(last, NULL, 10))
		raise(SIGKILL);
	return syscall(SYS_ptrace, request, pid, address, data);
}
