/* Each keeps a block where a plain scan does not see it, and loses one other. */
#include "situation.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

enum {
	PAGE = 64 << 10 /* the largest */
};

struct __attribute__((packed)) link {
	char tag;
	struct link *next;
};

static void *volatile kept;
static volatile uintptr_t word;

static void lose_one(void)
{
	leak(); /* SITE */
}

static void packed_list(void)
{
	for (int i = 0; i < 100; i++) {
		struct link *link = malloc(sizeof *link);

		*link = (struct link){ 'l', kept };
		kept = link;
	}
	lose_one();
}

static void tagged(void)
{
	void **block = malloc(32);

	*block = malloc(24);
	word = (uintptr_t)block | (uintptr_t)0xFFF9 << 48 | 3;
	lose_one();
}

/* Odd words that lead only into the middle of a block do not keep it. */
static void tagged_into_middle(void)
{
	word = ((uintptr_t)malloc(40) + 20) | (uintptr_t)1 << 60; /* SITE */
}

static void *install_stack(void *ready)
{
	CHECK(sigaltstack(&(stack_t){ .ss_sp = malloc(65536), .ss_size = 65536 }, NULL) == 0);
	scrub();
	if (ready && pthread_barrier_wait(ready) != EINVAL)
		pause();
	return NULL;
}

static void signal_stacks(void)
{
	static pthread_barrier_t ready;
	pthread_t thread;

	pthread_barrier_init(&ready, NULL, 2);
	pthread_create(&thread, NULL, install_stack, &ready);
	pthread_barrier_wait(&ready);
	install_stack(NULL);
	lose_one();
}

static void protected_block(void)
{
	void **block = memalign(PAGE, 3 * PAGE);

	block[PAGE / sizeof *block + 1] = malloc(24);
	kept = block;
	CHECK(mprotect(block, 2 * PAGE, PROT_NONE) == 0);
	lose_one();
}

static void protected_mapping(void)
{
	void **arena =
		mmap(NULL, 64 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	arena[PAGE] = malloc(24);
	CHECK(mprotect(arena, 64 * PAGE, PROT_NONE) == 0);
	lose_one();
}

static void behind_protection_key(void)
{
	void **page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*page = malloc(24);
	CHECK(pkey_mprotect(page, PAGE, PROT_READ | PROT_WRITE,
	                    pkey_alloc(0, PKEY_DISABLE_ACCESS)) == 0);
}

static void watch_and_time(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	static timer_t timer; /* before glibc 2.34 it points to a block */

	event.sigev_value.sival_ptr = malloc(24);
	CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
	CHECK(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, eventfd(0, 0),
	                &(struct epoll_event){ EPOLLIN, { .ptr = malloc(24) } }) == 0);
}

static void in_kernel(void)
{
	void (*volatile in_own_frame)(void) = watch_and_time;

	in_own_frame();
	lose_one();
}

static void in_kernel_when_confined(void)
{
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	in_kernel();
}

/* The table's stale pointers must not keep the later blocks, of its size or another. */
static void dangling_table(void)
{
	static void *volatile table[100000];

	for (size_t i = 0; i < 100000; i++)
		table[i] = malloc(40 + i % 2 * 60);
	for (size_t i = 0; i < 100000; i++)
		free(table[i]);
	for (int i = 0; i < 100000; i++) {
		if (i % 1000 == 0)
			lose_one();
		free(malloc(40));
	}
}

SITUATIONS(SITUATION(packed_list), SITUATION(tagged), SITUATION(tagged_into_middle),
           SITUATION(signal_stacks), SITUATION(protected_block), SITUATION(protected_mapping),
           SITUATION(behind_protection_key), SITUATION(in_kernel),
           SITUATION(in_kernel_when_confined), SITUATION(dangling_table))
