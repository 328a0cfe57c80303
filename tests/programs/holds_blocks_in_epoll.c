/*
 * Its only pointers to two blocks are in an epoll set. It takes one of them out, and so loses it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static void watch(int set, int fd, size_t size)
{
	struct epoll_event event = { EPOLLIN, { .ptr = malloc(size) } };

	epoll_ctl(set, EPOLL_CTL_ADD, fd, &event);
}

static void wipe_stack(void)
{
	char dead[16384];

	explicit_bzero(dead, sizeof dead);
}

int main(void)
{
	int set = epoll_create1(0);
	int ends[2];

	if (pipe(ends) != 0)
		return 1;
	watch(set, ends[0], 100);
	watch(set, ends[1], 7);
	epoll_ctl(set, EPOLL_CTL_DEL, ends[1], NULL);
	wipe_stack();
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	getchar();
}
