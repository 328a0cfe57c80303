/* Signal handlers that meet the allocator, and what a program sees of its own signal state. */
#include "situation.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

static volatile sig_atomic_t calls;
static sigjmp_buf recovery;

static void tick_every(long microseconds, void (*handler)(int))
{
	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, microseconds }, { 0, microseconds } },
	          NULL);
}

static void churn_until(int count)
{
	while (calls < count)
		free(malloc(32)); /* SITE */
	tick_every(0, SIG_IGN);
}

/* glibc bears this while both sides stay in their own bins of its thread cache. */
static void allocate(int number)
{
	free(malloc(200));
	calls++;
}

static void allocates_inside_malloc(void)
{
	free(malloc(32));
	allocate(0);
	tick_every(200, allocate);
	churn_until(200);
	leak(); /* SITE */
}

static void jump(int number)
{
	calls++;
	siglongjmp(recovery, 1);
}

/* Each jump may lose the block in hand, so the count of leaks varies. */
static void jumps_out_of_malloc(void)
{
	if (!sigsetjmp(recovery, 1))
		tick_every(300, jump);
	churn_until(100);
	leak(); /* SITE */
}

static void recovers_from_faults(void)
{
	volatile char *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	signal(SIGSEGV, jump);
	sigsetjmp(recovery, 1);
	if (calls < 3)
		*page = 1;
	leak(); /* SITE */
}

static void sees_only_its_own_state(void)
{
	struct sigaction action;
	stack_t stack;
	sigset_t mask;

	sigprocmask(SIG_BLOCK, NULL, &mask);
	for (int number = 1; number < SIGSYS; number++) {
		sigaction(number, NULL, &action);
		printf("%d %p %#x %d\n", number, (void *)action.sa_handler, action.sa_flags,
		       sigismember(&mask, number));
	}
	CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
	CHECK(signal(SIGSEGV, jump) == SIG_DFL && signal(SIGSEGV, SIG_DFL) == jump);
}

static void count(int number)
{
	if (!calls++)
		write(STDOUT_FILENO, "first\n", 6);
}

/* Says when it is ready, when SIGUSR1 first comes, and at SIGWINCH how often it came. */
static void counts_signals(void)
{
	sigset_t last;
	int number;

	sigemptyset(&last);
	sigaddset(&last, SIGWINCH);
	sigprocmask(SIG_BLOCK, &last, NULL);
	signal(SIGUSR1, count);
	dprintf(STDOUT_FILENO, "ready\n");
	sigwait(&last, &number);
	printf("%d\n", calls);
}

SITUATIONS(SITUATION(allocates_inside_malloc), SITUATION(jumps_out_of_malloc),
           SITUATION(recovers_from_faults), SITUATION(sees_only_its_own_state),
           SITUATION(counts_signals))
