#include "cli/big_stack.h"

#include "shared/system/cpu.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

enum {
	STACK_BYTES = 8 << 20
};

/* makecontext passes only ints. */
static struct {
	int (*run)(int argc, char **argv);
	int argc;
	char **argv;
	int status;
} call;

static void make_call(void)
{
	call.status = call.run(call.argc, call.argv);
}

static void enlarge_thread_stacks(void)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_setattr_default_np(&attributes);
	pthread_attr_destroy(&attributes);
}

/* Not by raising the limit: it may be a hard one, and the program must inherit it. */
int run_on_big_stack(int (*run)(int argc, char **argv), int argc, char **argv)
{
	static ucontext_t caller;
	static ucontext_t callee;
	struct rlimit limit;

	if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= STACK_BYTES)
		return run(argc, argv);
	enlarge_thread_stacks();
	getcontext(&callee);
	void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
	                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

	if (stack == MAP_FAILED)
		return run(argc, argv);
	mprotect(stack, PAGE_BYTES, PROT_NONE);
	call.run = run;
	call.argc = argc;
	call.argv = argv;
	callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_BYTES };
	callee.uc_link = &caller;
	makecontext(&callee, make_call, 0);
	swapcontext(&caller, &callee);
	munmap(stack, STACK_BYTES);
	return call.status;
}
