/* One bug in each place where code can run. Built with LIBRARY, it is linked.so and opened.so. */
#ifdef LIBRARY
#define HAS_OWN_MAIN
#endif
#include "excess.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#if LIBRARY == 1
__attribute__((constructor)) static void construct_linked(void)
{
	READ_AT_EDGE(); /* finds overflow */
}

void in_linked(void)
{
	READ_AT_EDGE(); /* finds overflow */
}
#elif LIBRARY == 2
__attribute__((constructor)) static void construct_opened(void)
{
	READ_AT_EDGE(); /* finds overflow */
}

void in_opened(void)
{
	READ_AT_EDGE(); /* finds overflow */
}

__attribute__((destructor)) static void destruct_opened(void)
{
	READ_AT_EDGE(); /* finds overflow */
}
#else
void in_linked(void);

STEP(libraries)
{
	void *library = dlopen("./opened.so", RTLD_LAZY);

	in_linked();
	((void (*)(void))dlsym(library, "in_opened"))();
	dlclose(library);
}

static void in_key_destructor(void *unused)
{
	READ_AT_EDGE(); /* finds overflow */
}

static void *in_thread(void *unused)
{
	pthread_key_t key;

	READ_AT_EDGE(); /* finds overflow */
	pthread_key_create(&key, in_key_destructor);
	pthread_setspecific(key, "set");
	return NULL;
}

STEP(thread)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0);
	pthread_join(thread, NULL);
}

STEP(forked_child)
{
	pid_t child = fork();

	if (!child) {
		READ_AT_EDGE(); /* finds overflow */
		_exit(0);
	}
	await_success(child);
}

static void in_handler(int number)
{
	READ_AT_EDGE(); /* finds overflow */
}

static void on_other_stack(int number)
{
	READ_AT_EDGE(); /* finds overflow */
}

STEP(signal_handlers)
{
	static char stack[1 << 16];

	signal(SIGUSR1, in_handler);
	raise(SIGUSR1);
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
	sigaction(SIGUSR2,
	          &(struct sigaction){ .sa_handler = on_other_stack, .sa_flags = SA_ONSTACK },
	          NULL);
	raise(SIGUSR2);
}

static void at_end(void)
{
	READ_AT_EDGE(); /* finds overflow */
}

STEP(exit_handler)
{
	atexit(at_end);
}

static int compare(const void *one, const void *other)
{
	READ_AT_EDGE(); /* finds overflow */
	return *(const int *)one - *(const int *)other;
}

STEP(qsort_callback)
{
	qsort((int[]){ 3, 1, 2 }, 3, sizeof(int), compare);
}

static void called_back(void)
{
	READ_AT_EDGE(); /* finds overflow */
}

STEP(generated_caller)
{
#ifdef __x86_64__
	/* push rbp;  mov rbp, rsp;  call rdi;  pop rbp;  ret */
	static const char caller[] = "\x55\x48\x89\xE5\xFF\xD7\x5D\xC3";
#else
	/* stp x29, x30, [sp, #-16]!;  mov x29, sp;  blr x0;  ldp x29, x30, [sp], #16;  ret */
	static const unsigned caller[] = { 0xA9BF7BFD, 0x910003FD, 0xD63F0000, 0xA8C17BFD,
		                           0xD65F03C0 };
#endif
	void *code = mmap(NULL, sizeof caller, PROT_READ | PROT_WRITE | PROT_EXEC,
	                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, caller, sizeof caller);
	__builtin___clear_cache(code, (char *)code + sizeof caller);
	((void (*)(void (*)(void)))code)(called_back);
}
#endif
