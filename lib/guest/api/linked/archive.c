/* Stands in for the loader's services where libheaptrace.a is part of the executable. */
#include "guest/api/linked/archive.h"

#include "guest/api/linked/image.h"
#include "guest/hooks/start.h"
#include "guest/loader/linking.h"
#include "shared/session/program.h"
#include "shared/system/glibc.h"
#include "shared/system/slow_lock.h"

#include <errno.h>
#include <malloc.h>
#include <paths.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define WEAK __attribute__((weak))
#define NAMED(symbol)                                                                              \
	{                                                                                          \
#symbol, symbol                                                                    \
	}

struct definition {
	const char *name;
	const void *address;
};

/*
 * glibc's second names for what we interpose. Only libc.a has the weak ones, which come with popen.
 */
extern __typeof__(sigaction) __sigaction;
extern __typeof__(clone) __clone;
extern __typeof__(popen) _IO_popen;
extern WEAK __typeof__(posix_spawn) __posix_spawn;
extern WEAK int __execve(const char *path, char *const arguments[], char *const environment[]);
extern WEAK __typeof__(__execve) __execvpe;

extern WEAK void (*_ZSt15get_new_handlerv(void))(void);
extern WEAK void *__cxa_allocate_exception(size_t size);
extern WEAK void __cxa_throw(void *exception, const void *type, void (*destroy)(void *));
extern WEAK const void *const _ZTVSt9bad_alloc[];

extern WEAK const uint32_t _thread_db_sizeof_pthread[], _thread_db_pthread_cancelhandling[],
	_thread_db_pthread_schedparam_sched_priority[], _thread_db_pthread_list[],
	_thread_db_pthread_specific[], _thread_db_pthread_dtvp[];
extern char _start[], etext[], edata[];

static void start_and_enter(void)
{
	runtime_start();
	access_enter();
}

/* Before the loader registers the destructors, so that our exit handler runs after them. */
__attribute__((section(".preinit_array"), used)) static void (*const start)(void) = start_and_enter;

static int spawn_by_search(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const arguments[],
                           char *const environment[])
{
	char path[PATH_MAX];

	program_locate(name, true, path);
	return strchr(path, '/')
	               ? __posix_spawn(pid, path, actions, attributes, arguments, environment)
	               : ENOENT;
}

/* The first of the threads that wait for a shell ignores both signals, and the last restores them.
 */
static void ignore_interrupts(bool ignores, sigset_t *were_not_ignored)
{
	static const int numbers[] = { SIGINT, SIGQUIT };
	static struct sigaction earlier[COUNT_OF(numbers)];
	static unsigned waiting;

	slow_lock();
	bool changes = ignores ? !waiting++ : !--waiting;

	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		if (changes && ignores)
			__sigaction(numbers[i], &(struct sigaction){ .sa_handler = SIG_IGN },
			            &earlier[i]);
		else if (changes)
			__sigaction(numbers[i], &earlier[i], NULL);
		if (earlier[i].sa_handler != SIG_IGN)
			sigaddset(were_not_ignored, numbers[i]);
	}
	slow_unlock();
}

/* system() as POSIX describes it. libc.a's own is not linked once ours has its name. */
static int run_shell(const char *command)
{
	char *arguments[] = { "sh", "-c", command ? (char *)command : "exit 0", NULL };
	posix_spawnattr_t attributes;
	sigset_t defaults = { 0 };
	sigset_t mask = { 0 };
	int status = W_EXITCODE(127, 0);
	pid_t child;

	ignore_interrupts(true, &defaults);
	SIGSET_BITS(&mask) = kernel_signal_mask(SIG_BLOCK, SIGNAL_BIT(SIGCHLD));
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &mask);
	posix_spawnattr_setsigdefault(&attributes, &defaults);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	if (__posix_spawn(&child, _PATH_BSHELL, NULL, &attributes, arguments, environ) == 0 &&
	    TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child)
		status = -1;
	ignore_interrupts(false, &defaults);
	kernel_signal_mask(SIG_SETMASK, SIGSET_BITS(&mask));
	return command ? status : status == 0;
}

static sighandler_t set_one_shot_handler(int number, sighandler_t handler)
{
	struct sigaction action = { .sa_handler = handler,
		                    .sa_flags = (int)(SA_RESETHAND | SA_NODEFER) };
	struct sigaction earlier;

	return __sigaction(number, &action, &earlier) == 0 ? earlier.sa_handler : SIG_ERR;
}

static int control_process(int option, long first, long second, long third, long fourth)
{
	return (int)syscall(SYS_prctl, option, first, second, third, fourth);
}

static int set_signal_stack(const stack_t *stack, stack_t *earlier)
{
	return (int)syscall(SYS_sigaltstack, stack, earlier);
}

static int protect(void *address, size_t size, int protection)
{
	return (int)syscall(SYS_mprotect, address, size, protection);
}

static void *look_up(const struct definition *known, const char *name)
{
	while (known->name && strcmp(known->name, name) != 0)
		known++;
	return (void *)known->address;
}

/* In a static program, these stand for the definitions that our hooks hide. */
static void *find_original(const char *name)
{
	static const struct definition originals[] = { { "sigaction", __sigaction },
		                                       { "signal", ssignal },
		                                       { "sysv_signal", set_one_shot_handler },
		                                       { "sigaltstack", set_signal_stack },
		                                       { "prctl", control_process },
		                                       { "mprotect", protect },
		                                       { "clone", __clone },
		                                       { "popen", _IO_popen },
		                                       { "system", run_shell },
		                                       { "execve", __execve },
		                                       { "execvpe", __execvpe },
		                                       { "posix_spawn", __posix_spawn },
		                                       { "posix_spawnp", spawn_by_search },
		                                       { 0 } };

	return look_up(originals, name);
}

void *archive_find(const char *name)
{
	const struct definition known[] = { NAMED(__cxa_allocate_exception),
		                            NAMED(__cxa_throw),
		                            NAMED(_ZTVSt9bad_alloc),
		                            NAMED(_ZSt15get_new_handlerv),
		                            NAMED(_thread_db_sizeof_pthread),
		                            NAMED(_thread_db_pthread_cancelhandling),
		                            NAMED(_thread_db_pthread_list),
		                            NAMED(_thread_db_pthread_specific),
		                            NAMED(_thread_db_pthread_dtvp),
		                            NAMED(_thread_db_pthread_schedparam_sched_priority),
		                            { 0 } };

	void *found = look_up(known, name);

	return found ? found : find_original(name);
}

__attribute__((section(".text.startup"))) static void startup_mark(void)
{
}

/* Each section holds the inputs in the order of the command line, and this file is our last. */
bool archive_find_tail(struct archive_tail *tail)
{
	static char data_mark = 1;
	static char zeroed_mark;
	static THREAD_LOCAL char thread_mark;

	*tail = (struct archive_tail){
		.code = { { (uintptr_t)startup_mark, (uintptr_t)_start },
		          { (uintptr_t)archive_find_tail, (uintptr_t)etext } },
		.data = { { (uintptr_t)&data_mark, (uintptr_t)edata },
		          { (uintptr_t)&zeroed_mark, image_extent().end },
		          { (uintptr_t)&thread_mark, image_tls_end() } },
	};
	return image_is_static();
}

/* These mean nothing for our heap, but libc.a's would bring its malloc along. */
EXPORTED int mallopt(int parameter, int value)
{
	(void)parameter;
	(void)value;
	return 1;
}

EXPORTED int malloc_trim(size_t padding)
{
	(void)padding;
	return 0;
}
