/* Every way to end. The orderly ones lose a block first. */
#include "situation.h"

#include <assert.h>
#include <signal.h>
#include <sys/syscall.h>

static void *volatile kept;

static void by_exit(void)
{
	void *volatile held = malloc(8);

	leak(); /* SITE */
	exit(held ? 3 : 0);
}

static void by_capital_exit(void)
{
	leak(); /* SITE */
	printf("never flushed");
	_Exit(4);
}

static void leak_at_exit(void)
{
	leak(); /* SITE */
}

static void by_quick_exit(void)
{
	at_quick_exit(leak_at_exit);
	quick_exit(5);
}

static void in_exit_handler(void)
{
	atexit(leak_at_exit);
}

__attribute__((destructor)) static void release_late(void)
{
	free((void *)~(size_t)(kept ? kept : (void *)-1));
}

/* No scan could find this block, so it must be freed before the scan. */
static void freed_by_destructor(void)
{
	kept = (void *)~(size_t)malloc(40);
}

static void by_signal(void)
{
	leak(); /* SITE */
	kill(getpid(), atoi(arguments[2]));
	pause();
}

/* The wait begins with the pointer still in registers and just below the stack pointer. */
static void by_signal_while_waiting(void)
{
	sigset_t mask;

	sigfillset(&mask);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	raise(SIGTERM);
	sigemptyset(&mask);
	drop_block(40); /* SITE */
	sigsuspend(&mask);
}

static void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

static void by_signal_raised_again(void)
{
	signal(SIGTERM, raise_again);
	leak(); /* SITE */
	raise(SIGTERM);
}

static void by_system_call(void)
{
	leak(); /* SITE */
	syscall(SYS_exit_group, 6);
}

static void null_write(void)
{
	*(volatile int *)kept = 1; /* SITE */
}

static void null_call(void)
{
	((void (*)(void))kept)(); /* SITE */
	scrub();
}

static void division_by_zero(void)
{
	exit(atoi("7") / atoi("0")); /* SITE */
}

static void failed_assertion(void)
{
	assert(kept); /* SITE */
}

static void stack_overflow(void)
{                                         /* SITE */
	volatile char frame[256] = { 0 }; /* SITE */

	stack_overflow(); /* SITE */
	frame[0]++;
}

static void crash_after_overflow(void)
{
	volatile char *block = malloc(13); /* SITE */

	block[13] = 0;
	null_write();
}

static void crash_past_own_handler(void)
{
	signal(SIGSEGV, raise_again);
	null_write();
}

SITUATIONS(SITUATION(by_exit), SITUATION(by_capital_exit), SITUATION(by_quick_exit),
           SITUATION(in_exit_handler), SITUATION(freed_by_destructor), SITUATION(by_signal),
           SITUATION(by_signal_while_waiting), SITUATION(by_signal_raised_again),
           SITUATION(by_system_call), SITUATION(null_write), SITUATION(null_call),
           SITUATION(division_by_zero), SITUATION(failed_assertion), SITUATION(stack_overflow),
           SITUATION(crash_after_overflow), SITUATION(crash_past_own_handler))
