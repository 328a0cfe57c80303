/* Threads that are many, small, deaf, dead or still busy when the process ends. */
#include "situation.h"

#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifdef __x86_64__
#define IN_VECTOR_REGISTER "x"
#else
#define IN_VECTOR_REGISTER "w"
#endif

static sem_t ready;
static __thread void *volatile per_thread;

static pthread_t start(void *(*function)(void *), void *argument, size_t stack_size)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	if (stack_size)
		pthread_attr_setstacksize(&attributes, stack_size);
	CHECK(pthread_create(&thread, &attributes, function, argument) == 0);
	return thread;
}

static void *replace(void *block)
{
	free(block);
	return malloc(24); /* SITE */
}

static void thousands(void)
{
	pthread_t threads[50];
	void *result;

	for (int round = 0; round < 40; round++) {
		for (int i = 0; i < 50; i++)
			threads[i] = start(replace, malloc(8), 1 << 16);
		for (int i = 0; i < 50; i++) {
			pthread_join(threads[i], &result);
			free(result);
		}
	}
	leak(); /* SITE */
}

static void *hold(void *unused)
{
	void *volatile held = malloc(32);

	per_thread = malloc(32);
	sem_post(&ready);
	while (held)
		pause();
	return NULL;
}

static void hundreds_parked(void)
{
	for (int i = 0; i < 300; i++) {
		start(hold, NULL, PTHREAD_STACK_MIN);
		sem_wait(&ready);
	}
	leak(); /* SITE */
}

static void *exit_with_little_stack(void *unused)
{
	volatile char used[4096] = { 0 };

	per_thread = realloc(malloc(10), 100000);
	exit(used[0]);
}

static void tiny_stack_exits(void)
{
	leak(); /* SITE */
	pthread_join(start(exit_with_little_stack, NULL, PTHREAD_STACK_MIN), NULL);
}

static void *leave_copies(void *unused)
{
	void *volatile copies[512];

	copies[0] = per_thread = malloc(40); /* SITE */
	for (int i = 1; i < 512; i++)
		copies[i] = copies[0];
	return NULL;
}

static void stale_in_dead_stack(void)
{
	pthread_join(start(leave_copies, NULL, 0), NULL);
}

static void *leave_copies_together(void *barrier)
{
	leave_copies(NULL);
	pthread_barrier_wait(barrier);
	return NULL;
}

/* Without a guard page between them, they do so on any glibc. From 2.42 on they do with one too. */
static void dead_stacks_share_a_mapping(void)
{
	static pthread_barrier_t barrier;
	pthread_attr_t unguarded;
	pthread_t threads[8];

	pthread_attr_init(&unguarded);
	pthread_attr_setguardsize(&unguarded, 0);
	pthread_attr_setstacksize(&unguarded, 1000000);
	pthread_barrier_init(&barrier, NULL, 8);
	for (int i = 0; i < 8; i++)
		pthread_create(&threads[i], i < 4 ? NULL : &unguarded, leave_copies_together,
		               &barrier);
	for (int i = 0; i < 8; i++)
		pthread_join(threads[i], NULL);
}

static void *ignore(void *argument)
{
	return NULL;
}

static void stale_in_argument(void)
{
	pthread_join(start(ignore, malloc(40), 0), NULL); /* SITE */
}

/* The ended thread's descriptor is still there, but the memory is the program's again. */
static void lent_stack_is_used_again(void)
{
	const size_t size = 1 << 20;
	void **memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, memory, size);
	CHECK(pthread_create(&thread, &attributes, ignore, NULL) == 0);
	pthread_join(thread, NULL);
	*memory = malloc(8);
}

static void *park_with_stale_register(void *id)
{
	pid_t own = (pid_t)syscall(SYS_gettid);
	void *lost = malloc(40); /* SITE */

	__asm__ volatile("" : : IN_VECTOR_REGISTER(lost));
	*(volatile pid_t *)id = own;
	for (;;)
		pause();
}

static void stale_in_parked_register(void)
{
	char path[64];
	volatile pid_t id = 0;

	start(park_with_stale_register, (void *)&id, 0);
	while (!id)
		sched_yield();
	snprintf(path, sizeof path, "/proc/self/task/%d/stat", id);
	for (char state = 0; state != 'S'; sched_yield()) {
		FILE *file = fopen(path, "r");

		CHECK(fscanf(file, "%*s %*s %c", &state) == 1);
		fclose(file);
	}
}

static void result_is_dropped(void)
{
	pthread_join(start(replace, NULL, 0), NULL);
}

static void *note_id_and_allocate(void *id)
{
	*(pid_t *)id = (pid_t)syscall(SYS_gettid);
	sem_post(&ready);
	return malloc(24); /* SITE */
}

static pthread_t finished_thread(void)
{
	pid_t id;
	pthread_t thread = start(note_id_and_allocate, &id, 0);

	sem_wait(&ready);
	while (syscall(SYS_tgkill, getpid(), id, 0) == 0)
		sched_yield();
	return thread;
}

static void result_awaits_join(void)
{
	finished_thread();
}

static void result_is_detached(void)
{
	pthread_detach(finished_thread());
}

static void *churn(void *unused)
{
	void *volatile slots[64] = { 0 };

	for (size_t i = 0;; i++) {
		if (i == 1000)
			sem_post(&ready);
		if (i % 3)
			slots[i % 64] = realloc(slots[i % 64], 1 + i * 37 % 9000);
		else
			free(calloc(1, i % 300));
	}
}

static void busy_at_exit(void)
{
	for (int i = 0; i < 4; i++) {
		start(churn, NULL, 0);
		sem_wait(&ready);
	}
}

static void *read_files(void *unused)
{
	for (FILE *file; (file = fopen("/dev/zero", "r")); fclose(file)) {
		fgetc(file);
		sem_post(&ready);
	}
	return NULL;
}

static void closing_streams_at_exit(void)
{
	for (int i = 0; i < 8; i++)
		start(read_files, NULL, 0);
	for (int i = 0; i < 500; i++)
		sem_wait(&ready);
}

static void *exit_with_the_others(void *barrier)
{
	pthread_barrier_wait(barrier);
	exit(0);
}

static void several_exit_at_once(void)
{
	static pthread_barrier_t barrier;

	leak(); /* SITE */
	pthread_barrier_init(&barrier, NULL, 8);
	for (int i = 0; i < 7; i++)
		start(exit_with_the_others, &barrier, 0);
	exit_with_the_others(&barrier);
}

static void block_all_signals(void)
{
	sigset_t set;

	sigfillset(&set);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void *overflow(void *unused)
{
	sigset_t set;
	volatile char *block = malloc(32); /* SITE */

	pthread_sigmask(SIG_BLOCK, NULL, &set);
	CHECK(sigismember(&set, SIGSEGV) && sigismember(&set, SIGTERM));
	block[32] = 1;
	free((void *)block);
	return NULL;
}

static void overflow_with_signals_blocked(void)
{
	block_all_signals();
	pthread_join(start(overflow, NULL, 0), NULL);
}

static void *wait_for_any_signal(void *unused)
{
	void *volatile held = malloc(32);
	sigset_t set;
	int number;

	sigfillset(&set);
	sem_post(&ready);
	sigwait(&set, &number);
	CHECK(!held);
	return NULL;
}

static void in_sigwait_at_exit(void)
{
	block_all_signals();
	start(wait_for_any_signal, NULL, 0);
	sem_wait(&ready);
	leak(); /* SITE */
}

static void cancelled(void)
{
	pthread_t thread = start((void *(*)(void *))pause, NULL, 0);

	pthread_cancel(thread);
	pthread_join(thread, NULL);
}

static void *read_for_ever(void *buffer)
{
	int ends[2];

	CHECK(pipe(ends) == 0);
	sem_post(&ready);
	CHECK(read(ends[0], buffer, 64) < 0);
	return NULL;
}

static void cancelled_in_read(void)
{
	void *buffer = malloc(64);
	pthread_t thread = start(read_for_ever, buffer, 0);

	sem_wait(&ready);
	pthread_cancel(thread);
	pthread_join(thread, NULL);
	free(buffer);
}

static void *keep_sleeping(void *duration)
{
	sem_post(&ready);
	for (;;)
		nanosleep(duration, NULL);
}

/*
 * The call fails at once until just before the cancellation, and then blocks. So some of the
 * signals meet their thread on its way into the kernel, after libc has looked for a cancellation.
 */
static void cancelled_at_any_moment(void)
{
	for (int round = 0; round < 100; round++) {
		struct timespec duration = { .tv_sec = -1 };
		pthread_t thread = start(keep_sleeping, &duration, 0);

		sem_wait(&ready);
		usleep(100);
		duration.tv_sec = 3600;
		pthread_cancel(thread);
		pthread_join(thread, NULL);
	}
}

SITUATIONS(SITUATION(thousands), SITUATION(hundreds_parked), SITUATION(tiny_stack_exits),
           SITUATION(stale_in_dead_stack), SITUATION(stale_in_argument),
           SITUATION(result_is_dropped), SITUATION(result_awaits_join),
           SITUATION(result_is_detached), SITUATION(busy_at_exit),
           SITUATION(overflow_with_signals_blocked), SITUATION(in_sigwait_at_exit),
           SITUATION(closing_streams_at_exit), SITUATION(several_exit_at_once),
           SITUATION(cancelled), SITUATION(cancelled_in_read), SITUATION(cancelled_at_any_moment),
           SITUATION(dead_stacks_share_a_mapping), SITUATION(lent_stack_is_used_again),
           SITUATION(stale_in_parked_register))
