/*
 * Has a thread in each kind of wait, with all signals blocked, until its input ends. Then ends the
 * waits, and names each that had returned early, or with a wrong result.
 */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	HOUR = 3600,
	BULK = 1 << 20
};

static int wake[2], bulk[2], stream[2], timed[2];
static char sent[BULK], received[BULK];
static atomic_bool released;
static sem_t never;

static bool in_sleep(void)
{
	return sleep(HOUR) == 0;
}

static bool in_nanosleep(void)
{
	return syscall(SYS_nanosleep, &(struct timespec){ HOUR, 0 }, NULL) == 0;
}

static bool in_absolute_sleep(void)
{
	struct timespec end = { time(NULL) + HOUR, 0 };

	return clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &end, NULL) == 0;
}

/* Some signals come as a sleep begins, so that their sender has not seen it. */
static bool in_many_sleeps(void)
{
	while (!released)
		if (usleep(20) != 0)
			return false;
	return true;
}

static bool in_pause(void)
{
	return pause() == 0;
}

static bool in_sigtimedwait(void)
{
	sigset_t none;

	sigemptyset(&none);
	return sigtimedwait(&none, NULL, &(struct timespec){ HOUR, 0 }) > 0;
}

static bool in_sem_timedwait(void)
{
	return sem_timedwait(&never, &(struct timespec){ time(NULL) + HOUR, 0 }) == 0;
}

/* The vector registers must survive too. */
#ifdef __x86_64__
static bool in_poll(void)
{
	struct pollfd ready = { wake[0], POLLIN, 0 };
	double kept = 1.5;
	long result = SYS_poll;

	__asm__ volatile("syscall"
	                 : "+a"(result), "+x"(kept)
	                 : "D"(&ready), "S"(1L), "d"(HOUR * 1000L)
	                 : "rcx", "r11", "memory");
	return result == 1 && kept == 1.5;
}
#else
static bool in_poll(void)
{
	struct pollfd ready = { wake[0], POLLIN, 0 };
	struct timespec limit = { HOUR, 0 };
	double kept = 1.5;
	register long number __asm__("x8") = SYS_ppoll;
	register long result __asm__("x0") = (long)&ready;
	register long count __asm__("x1") = 1;
	register void *time __asm__("x2") = &limit;
	register void *mask __asm__("x3") = NULL;

	__asm__ volatile("svc #0"
	                 : "+r"(result), "+r"(number), "+w"(kept)
	                 : "r"(count), "r"(time), "r"(mask)
	                 : "memory");
	return result == 1 && kept == 1.5;
}
#endif

static bool in_select(void)
{
	fd_set ready;

	FD_ZERO(&ready);
	FD_SET(wake[0], &ready);
	return select(wake[0] + 1, &ready, NULL, NULL, &(struct timeval){ HOUR, 0 }) == 1;
}

static bool in_epoll_wait(void)
{
	struct epoll_event event = { EPOLLIN };
	int set = epoll_create1(0);

	epoll_ctl(set, EPOLL_CTL_ADD, wake[0], &event);
	return epoll_wait(set, &event, 1, -1) == 1;
}

static bool in_read(void)
{
	char byte;

	return read(wake[0], &byte, 1) == 0;
}

static bool in_read_with_limit(void)
{
	struct timeval limit = { HOUR, 0 };
	char byte;

	setsockopt(timed[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
	return read(timed[0], &byte, 1) == 0;
}

static bool in_long_write(void)
{
	bool whole = write(bulk[1], sent, BULK) == BULK;

	close(bulk[1]);
	return whole;
}

static bool in_long_recv(void)
{
	char both[2];

	return recv(stream[0], both, 2, MSG_WAITALL) == 2 && both[0] == 'a' && both[1] == 'b';
}

static struct wait {
	const char *name;
	bool (*call)(void);
	bool ends;
	pthread_t thread;
} waits[] = {
	{ "sleep", in_sleep },
	{ "nanosleep", in_nanosleep },
	{ "clock_nanosleep", in_absolute_sleep },
	{ "usleep", in_many_sleeps, true },
	{ "pause", in_pause },
	{ "sigtimedwait", in_sigtimedwait },
	{ "sem_timedwait", in_sem_timedwait },
	{ "poll", in_poll, true },
	{ "select", in_select, true },
	{ "epoll_wait", in_epoll_wait, true },
	{ "read", in_read, true },
	{ "read with a limit", in_read_with_limit, true },
	{ "write", in_long_write, true },
	{ "recv", in_long_recv, true },
	{ 0 },
};

static void *wait_once(void *argument)
{
	const struct wait *wait = argument;

	if (!wait->call() || !released)
		dprintf(STDOUT_FILENO, "%s was disturbed\n", wait->name);
	return NULL;
}

int main(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	if (pipe(wake) || pipe(bulk) || socketpair(AF_UNIX, SOCK_STREAM, 0, stream) ||
	    socketpair(AF_UNIX, SOCK_STREAM, 0, timed) || write(stream[1], "a", 1) != 1)
		return 1;
	sem_init(&never, 0, 0);
	for (struct wait *wait = waits; wait->name; wait++)
		pthread_create(&wait->thread, NULL, wait_once, wait);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };

	if (poll(&input, 1, HOUR * 1000) != 1)
		puts("main was disturbed");
	released = true;
	close(wake[1]);
	close(timed[1]);
	if (write(stream[1], "b", 1) != 1)
		return 1;
	while (read(bulk[0], received, BULK) > 0)
		;
	for (const struct wait *wait = waits; wait->name; wait++)
		if (wait->ends)
			pthread_join(wait->thread, NULL);
	puts("done");
}
