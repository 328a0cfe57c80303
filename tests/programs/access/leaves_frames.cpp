/* Every way to leave a function but by its return, and to start a process. */
#include "excess.h"

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdexcept>
#include <ucontext.h>

struct announcer {
	~announcer()
	{
		READ_AT_EDGE(); /* finds overflow */
		puts("unwound");
	}
};

__attribute__((noinline)) static void throw_from(int depth)
{
	announcer guard;

	if (!depth)
		throw std::runtime_error("thrown");
	throw_from(depth - 1);
}

STEP(exceptions)
{
	try {
		throw_from(3);
	} catch (const std::exception &error) {
		puts(error.what());
		READ_AT_EDGE(); /* finds overflow */
	}
}

static sigjmp_buf landing;

static void jump_back(int)
{
	siglongjmp(landing, 1);
}

STEP(long_jumps)
{
	signal(SIGUSR1, jump_back);
	if (!sigsetjmp(landing, 1))
		jump_back(0);
	if (!sigsetjmp(landing, 1))
		raise(SIGUSR1);
	READ_AT_EDGE(); /* finds overflow */
}

static ucontext_t caller, coroutine;

static void count_in_turns()
{
	for (int i = 0; i < 3; i++) {
		printf("%d\n", i);
		swapcontext(&coroutine, &caller);
	}
	READ_AT_EDGE(); /* finds overflow */
}

STEP(coroutine_on_heap_stack)
{
	getcontext(&coroutine);
	coroutine.uc_stack = { malloc(1 << 16), 0, 1 << 16 };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, count_in_turns, 0);
	for (int i = 0; i < 4; i++)
		swapcontext(&caller, &coroutine);
	free(coroutine.uc_stack.ss_sp);
	READ_AT_EDGE(); /* finds overflow */
}

static std::atomic<bool> is_ready;

static void await_cancellation()
{
	is_ready = true;
	for (;;)
		pause();
}

static void spin()
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
	for (;;)
		is_ready = true;
}

static void *run_guarded(void *function)
{
	announcer guard;

	reinterpret_cast<void (*)()>(function)();
	return nullptr;
}

STEP(cancellation)
{
	for (auto *function : { await_cancellation, spin }) {
		pthread_t thread;
		void *result;

		is_ready = false;
		pthread_create(&thread, nullptr, run_guarded, reinterpret_cast<void *>(function));
		while (!is_ready)
			sched_yield();
		pthread_cancel(thread);
		CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
	}
}

static void print_backtrace(int)
{
	void *frames[32];
	int count = backtrace(frames, 32);

	for (int i = 0; i < count; i++) {
		Dl_info place;

		CHECK(dladdr(frames[i], &place));
		printf("%s+%tx\n", place.dli_fname, (char *)frames[i] - (char *)place.dli_fbase);
	}
}

static int compare(const void *, const void *)
{
	print_backtrace(0);
	return 0;
}

STEP(backtraces)
{
	char pair[2] = {};

	qsort(pair, 2, 1, compare);
	signal(SIGUSR1, print_backtrace);
	raise(SIGUSR1);
}

static int in_clone(void *)
{
	return 0;
}

STEP(new_processes)
{
	static char stack[1 << 16];
	char *command[] = { const_cast<char *>("echo"), const_cast<char *>("spawned"), nullptr };
	pid_t child = vfork();

	if (!child)
		_exit(execvp(command[0], command));
	await_success(child);
	CHECK(posix_spawnp(&child, command[0], nullptr, nullptr, command, environ) == 0);
	await_success(child);
	for (int flags : { 0, CLONE_VM, CLONE_VM | CLONE_VFORK })
		await_success(clone(in_clone, stack + sizeof stack, flags | SIGCHLD, nullptr));
	READ_AT_EDGE(); /* finds overflow */
}
