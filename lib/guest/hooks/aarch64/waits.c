/*
 * The waits that event loops enter again and again. A stop signal that cuts one short has lost its
 * first argument, and its sender may have looked a moment too early to see it. So it is noted here.
 */
#undef _FORTIFY_SOURCE /* its inline forms of poll would clash with these */

#include "guest/hooks/start.h"
#include "guest/loader/originals.h"
#include "guest/scan/interruption.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

int __poll_chk(struct pollfd *set, nfds_t count, int milliseconds, size_t room);

/* libc passes the first two arguments on as they are. A handler may wait during another wait. */
#define NOTED_WAIT(name, number, first, second, ...)                                               \
	runtime_start();                                                                           \
	struct noted_call outer = noted_call;                                                      \
	noted_call = (struct noted_call){ number, (uintptr_t)(first), (uintptr_t)(second) };       \
	int result = FIND_ORIGINAL(name)(first, second, __VA_ARGS__);                              \
	noted_call = outer;                                                                        \
	return result

EXPORTED int poll(struct pollfd *set, nfds_t count, int milliseconds)
{
	NOTED_WAIT(poll, SYS_ppoll, set, count, milliseconds);
}

EXPORTED int __poll_chk(struct pollfd *set, nfds_t count, int milliseconds, size_t room)
{
	NOTED_WAIT(__poll_chk, SYS_ppoll, set, count, milliseconds, room);
}

EXPORTED int ppoll(struct pollfd *set, nfds_t count, const struct timespec *limit,
                   const sigset_t *mask)
{
	NOTED_WAIT(ppoll, SYS_ppoll, set, count, limit, mask);
}

EXPORTED int select(int count, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *limit)
{
	NOTED_WAIT(select, SYS_pselect6, count, reads, writes, errors, limit);
}

EXPORTED int pselect(int count, fd_set *reads, fd_set *writes, fd_set *errors,
                     const struct timespec *limit, const sigset_t *mask)
{
	NOTED_WAIT(pselect, SYS_pselect6, count, reads, writes, errors, limit, mask);
}

EXPORTED int epoll_wait(int set, struct epoll_event *events, int count, int milliseconds)
{
	NOTED_WAIT(epoll_wait, SYS_epoll_pwait, set, events, count, milliseconds);
}

EXPORTED int epoll_pwait(int set, struct epoll_event *events, int count, int milliseconds,
                         const sigset_t *mask)
{
	NOTED_WAIT(epoll_pwait, SYS_epoll_pwait, set, events, count, milliseconds, mask);
}
