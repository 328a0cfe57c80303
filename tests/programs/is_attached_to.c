/*
 * Prints its pid, and then does one thing until SIGUSR1 or a line of input comes. It checks that
 * nothing else disturbs it. With -DPLUGIN it is a library for it to load.
 */
#include "situation.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#ifdef PLUGIN
void *plugin_allocate(void);

void *plugin_allocate(void)
{
	return memset(malloc(77), 0, 77);
}

__attribute__((constructor)) static void call_back(void)
{
	void (*in_constructor)(void) = *(void (**)(void))dlsym(RTLD_DEFAULT, "in_constructor");

	if (in_constructor)
		in_constructor();
}
#else
enum {
	THREADS = 8,
	SLOTS = 256,
	LONG_WAIT_MS = 1000000
};

typedef double vector __attribute__((vector_size(32)));

void (*in_constructor)(void);

static _Atomic int is_over;
static char signal_stack[1 << 16];
static sem_t entered, released;

/* The alarm ends a wait that begins only after the signal. */
static void on_signal(int number)
{
	is_over = number;
	alarm(1);
}

static void begin(void)
{
	sigset_t blocked;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof signal_stack }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR2);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
}

static void end(void)
{
	sigset_t blocked;
	stack_t stack;

	sigprocmask(SIG_BLOCK, NULL, &blocked);
	sigaltstack(NULL, &stack);
	CHECK(sigismember(&blocked, SIGUSR2) && !sigismember(&blocked, SIGTERM));
	CHECK(stack.ss_sp == signal_stack);
}

/* Its sums stay in registers. */
static void computes(void)
{
	vector sums = { 0 };
	long count = 0;

	begin();
	*(volatile int *)&errno = EDOM;
	for (; !is_over; count++)
		sums += (vector){ 1, 2, 3, 4 };
	for (int i = 0; i < 4; i++)
		CHECK(sums[i] == (double)count * (i + 1));
	CHECK(*(volatile int *)&errno == EDOM);
	end();
}

/* Threads hand each other blocks, each of which holds its size in its first and last byte. */
static void *churn(void *argument)
{
	static unsigned char *_Atomic slots[SLOTS];

	for (unsigned seed = (unsigned)(size_t)argument; !is_over;) {
		int size = 1 + rand_r(&seed) % 255;
		unsigned char *block = atomic_exchange(&slots[seed % SLOTS], NULL);

		CHECK(!block || block[*block - 1] == *block);
		block = memset(realloc(block, size), size, size);
		free(atomic_exchange(&slots[size], block));
		/* So that the extra threads do not starve the recorder on a small machine. */
		if (argument && size == 1)
			usleep(1000);
	}
	return NULL;
}

static void *load_again_and_again(void *argument)
{
	while (!is_over) {
		void *plugin = dlopen("./plugin.so", RTLD_LAZY);

		CHECK(plugin);
		free(((void *(*)(void))dlsym(plugin, "plugin_allocate"))());
		dlclose(plugin);
		usleep(100);
	}
	return argument;
}

static void *fork_again_and_again(void *argument)
{
	while (!is_over) {
		pid_t child = fork();

		free(malloc(1));
		if (!child)
			_exit(0);
		await_success(child);
		usleep(2000);
	}
	return argument;
}

static void allocates(void)
{
	begin();
	churn(NULL);
	end();
}

static void loads(void)
{
	begin();
	load_again_and_again(NULL);
	end();
}

static void does_all_at_once(void)
{
	pthread_t threads[THREADS];
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	pthread_create(&threads[0], NULL, load_again_and_again, NULL);
	pthread_create(&threads[1], NULL, fork_again_and_again, NULL);
	for (size_t i = 2; i < THREADS; i++)
		pthread_create(&threads[i], NULL, churn, (void *)i);
	allocates();
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* Only the signal may end the wait. */
static void check_wait(int result)
{
	CHECK(result < 0 && errno == EINTR && is_over);
	end();
}

static void reads(void)
{
	begin();
	check_wait((int)read(STDIN_FILENO, &(char){ 0 }, 1));
}

static void sleeps(void)
{
	begin();
	check_wait(nanosleep(&(struct timespec){ LONG_WAIT_MS / 1000, 0 }, NULL));
}

static void polls(void)
{
	begin();
	check_wait(poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, LONG_WAIT_MS));
}

static void waits_in_epoll(void)
{
	begin();
	check_wait(epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, LONG_WAIT_MS));
}

static void waits_for_semaphore(void)
{
	sem_init(&released, 0, 0);
	begin();
	check_wait(sem_wait(&released));
}

static void suspends(void)
{
	sigset_t none;

	sigemptyset(&none);
	begin();
	check_wait(sigsuspend(&none));
}

static void wait_for_main(void)
{
	sem_post(&entered);
	sem_wait(&released);
}

/* A thread holds the loader's lock until the main thread has read a line. */
static void holds_loader_lock(void)
{
	pthread_t thread;

	sem_init(&entered, 0, 0);
	sem_init(&released, 0, 0);
	in_constructor = wait_for_main;
	pthread_create(&thread, NULL, load_again_and_again, NULL);
	sem_wait(&entered);
	begin();
	CHECK(read(STDIN_FILENO, &(char){ 0 }, 1) == 1);
	in_constructor = NULL;
	sem_post(&released);
	while (!is_over)
		usleep(1000);
	pthread_join(thread, NULL);
}

static void maps(void)
{
	begin();
	while (!is_over) {
		munmap(mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 20);
		usleep(1000);
	}
}

static void is_sandboxed(void)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow }) == 0);
	reads();
}

SITUATIONS(SITUATION(computes), SITUATION(allocates), SITUATION(loads), SITUATION(does_all_at_once),
           SITUATION(reads), SITUATION(sleeps), SITUATION(polls), SITUATION(waits_in_epoll),
           SITUATION(waits_for_semaphore), SITUATION(suspends), SITUATION(holds_loader_lock),
           SITUATION(maps), SITUATION(is_sandboxed))
#endif
