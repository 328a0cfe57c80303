/* Each keeps its only pointer to a block in an unusual place, and loses another block. */
#include "situation.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum {
	STACK_BYTES = 1 << 16
};

static ucontext_t caller, coroutine;

static void leak_and_exit(void)
{
	leak(); /* SITE */
	exit(0);
}

static void hold_and_yield(void)
{
	void *volatile held = malloc(24);

	leak(); /* SITE */
	/* swapcontext saves the argument registers, which gcc 10 cannot be told to scrub. */
	syscall(SYS_getpid, 0L, 0L, 0L, 0L, 0L, 0L);
	swapcontext(&coroutine, &caller);
	free(held);
}

__attribute__((noinline)) static void hold_and_switch(void (*function)(void), void *stack)
{
	void *volatile held = malloc(24);

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_BYTES };
	makecontext(&coroutine, function, 0);
	swapcontext(&caller, &coroutine);
	free(held);
}

static void suspended_coroutine(void)
{
	hold_and_switch(hold_and_yield, malloc(STACK_BYTES));
}

static void exit_in_coroutine(void)
{
	hold_and_switch(leak_and_exit, malloc(STACK_BYTES));
}

static void coroutine_inside_frame(void)
{
	char stack[STACK_BYTES];

	hold_and_switch(leak_and_exit, stack);
}

static void coroutine_inside_thread_frame(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, (void *(*)(void *))coroutine_inside_frame, NULL);
	pthread_join(thread, NULL);
}

__attribute__((noinline)) static void hold_and_raise(void)
{
	void *volatile held = malloc(24);

	raise(SIGUSR1);
	free(held);
}

static void exit_on_alternate_stack(void)
{
	char stack[STACK_BYTES];
	struct sigaction action = { .sa_handler = (sighandler_t)leak_and_exit,
		                    .sa_flags = SA_ONSTACK };

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	hold_and_raise();
}

static void called_by_generated_code(void)
{
	leak(); /* SITE */
}

static void generated_code(void)
{
#ifdef __x86_64__
	/* push %rbp; mov $-1, %rbp; call *%rdi; pop %rbp; ret */
	static const char code[] = "\x55\x48\xc7\xc5\xff\xff\xff\xff\xff\xd7\x5d\xc3";
#else
	/* stp x29, x30, [sp, #-16]!; mov x29, #-1; blr x0; ldp x29, x30, [sp], #16; ret */
	static const unsigned code[] = { 0xa9bf7bfd, 0x9280001d, 0xd63f0000, 0xa8c17bfd,
		                         0xd65f03c0 };
#endif
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
	                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof code);
	__builtin___clear_cache(page, (char *)page + sizeof code);
	((void (*)(void (*)(void)))page)(called_by_generated_code);
}

static void sbrk_arena(void)
{
	free(malloc(100));
	void **arena = sbrk(8192);

	arena[100] = malloc(24);
	for (int i = 0; i < 10; i++)
		arena[i] = malloc(100000);
	leak(); /* SITE */
}

static void shared_memory_file(void)
{
	int fd = memfd_create("arena", 0);

	CHECK(ftruncate(fd, (off_t)1 << 32) == 0);
	void **arena = mmap(NULL, (size_t)1 << 32, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	arena[1 << 20] = malloc(24);
	leak(); /* SITE */
}

static void thread_specific_data(void)
{
	pthread_key_t key;

	for (int i = 0; i < 40; i++) {
		pthread_key_create(&key, NULL);
		pthread_setspecific(key, malloc(24));
	}
	leak(); /* SITE */
}

static void spare_bytes(void)
{
	static void **volatile table;

	table = malloc(32);
	table[malloc_usable_size(table) / sizeof *table - 1] = malloc(24);
	leak(); /* SITE */
}

/* Here the pointer is no root: it lies deep in a freed block whose memory is used again. */
static void stale_in_reused_block(void)
{
	static void *volatile kept;
	void *volatile *table = malloc(40000);

	table[3000] = malloc(40); /* SITE */
	free((void *)table);
	kept = malloc(40000);
}

SITUATIONS(SITUATION(suspended_coroutine), SITUATION(exit_in_coroutine),
           SITUATION(coroutine_inside_frame), SITUATION(coroutine_inside_thread_frame),
           SITUATION(exit_on_alternate_stack), SITUATION(generated_code), SITUATION(sbrk_arena),
           SITUATION(shared_memory_file), SITUATION(thread_specific_data), SITUATION(spare_bytes),
           SITUATION(stale_in_reused_block))
