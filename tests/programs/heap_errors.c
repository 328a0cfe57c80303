/* One misuse of a 24-byte block each, after which the program says that it went on. */
#include "situation.h"

static volatile char *volatile block;

static void release(volatile void *pointer)
{
	free((void *)pointer);
}

__attribute__((constructor)) static void allocate(void)
{
	block = malloc(24);
}

__attribute__((destructor)) static void say(void)
{
	puts("went on");
}

static void overflow(void)
{
	block[24] = 1;
	release(block);
}

static void underflow(void)
{
	block[-1] = 1;
	release(block);
}

static void double_free(void)
{
	release(block);
	release(block);
}

static void interior_free(void)
{
	release(block + 3);
}

static void stack_free(void)
{
	char local[16];

	release(local);
}

static void static_free(void)
{
	release(&block);
}

__attribute__((weak)) void _ZdlPv(volatile void *pointer); /* operator delete */

static void mismatched_free(void)
{
	_ZdlPv(block);
}

static void write_after_free(void)
{
	release(block);
	block[5] = 1;
}

static void read_after_free(void)
{
	release(block);
	(void)block[5];
}

/* Enough events for many chunks, in an order that does not compress. */
static void many_calls(void)
{
	for (int i = 0; i < 300000; i++)
		free(malloc((size_t)rand() % 1000));
}

static void waits_then_calls(void)
{
	many_calls();
	dprintf(STDOUT_FILENO, "ready\n");
	getchar();
	many_calls();
}

SITUATIONS(SITUATION(overflow), SITUATION(underflow), SITUATION(double_free),
           SITUATION(interior_free), SITUATION(stack_free), SITUATION(static_free),
           SITUATION(mismatched_free), SITUATION(write_after_free), SITUATION(read_after_free),
           SITUATION(many_calls), SITUATION(waits_then_calls))
