/* The ways to start another process or image. Unless it says otherwise, the new one leaks. */
#include "situation.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>

static char *leaking[] = { "./app", "leak", NULL };
static char *no_environment[] = { NULL };

static void by_vfork(void)
{
	pid_t child = vfork();

	if (child == 0) {
		execve("./missing", leaking, no_environment);
		execve(leaking[0], leaking, no_environment);
		_exit(1);
	}
	await_success(child);
}

static void vfork_child_exits(void)
{
	pid_t child = vfork();

	if (child == 0)
		_exit(0);
	await_success(child);
	leak(); /* SITE */
}

static void by_posix_spawn(void)
{
	pid_t child;

	CHECK(posix_spawn(&child, "./missing", NULL, NULL, leaking, NULL) != 0);
	CHECK(posix_spawnp(&child, leaking[0], NULL, NULL, leaking, no_environment) == 0);
	await_success(child);
}

/* From glibc 2.39 on. */
__attribute__((weak)) __typeof__(posix_spawnp) pidfd_spawnp;
/* From glibc 2.34 on. */
__attribute__((weak)) pid_t _Fork(void); /* NOLINT(readability-redundant-declaration) */

static void by_pidfd_spawn(void)
{
	const idtype_t by_pidfd = 3;
	siginfo_t info;
	int pidfd;

	CHECK(pidfd_spawnp(&pidfd, leaking[0], NULL, NULL, leaking, no_environment) == 0);
	CHECK(waitid(by_pidfd, pidfd, &info, WEXITED) == 0 && info.si_status == 0);
}

static void by_system(void)
{
	clearenv();
	CHECK(system("./app leak") == 0 && !environ);
}

static void by_popen(void)
{
	clearenv();
	CHECK(pclose(popen("./app leak", "r")) == 0 && !environ);
}

static void by_popen_never_closed(void)
{
	CHECK(popen("./app leak", "w"));
	_exit(0);
}

static void by_fexecve(void)
{
	fexecve(open(leaking[0], O_RDONLY), leaking, no_environment);
}

static void leak_in(pid_t child)
{
	if (child == 0) {
		leak(); /* SITE */
		_exit(0);
	}
	await_success(child);
}

static void by_underscore_fork(void)
{
	leak_in(_Fork());
}

static void by_fork_system_call(void)
{
	leak_in((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
}

static int leak_and_return(void *unused)
{
	leak(); /* SITE */
	return 0;
}

static void by_clone(void)
{
	static _Alignas(16) char stack[1 << 18];

	await_success(clone(leak_and_return, stack + sizeof stack, SIGCHLD, NULL));
}

static void *allocate_once(void *unused)
{
	free(malloc(1 << 20));
	return NULL;
}

static void *start_threads(void *unused)
{
	for (pthread_t thread;; pthread_join(thread, NULL))
		pthread_create(&thread, NULL, allocate_once, NULL);
}

/* No leak: the children must only get past the locks that other threads held. */
static void bare_forks_among_threads(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, start_threads, NULL);
	for (int i = 0; i < 40; i++) {
		pid_t child =
			i % 2 && _Fork ? _Fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

		if (child == 0)
			execl("/bin/true", "true", NULL);
		await_success(child);
	}
}

static sem_t flushing, forking;

static void announce_fork(void)
{
	sem_post(&forking);
}

static ssize_t allocate_once_fork_waits(void *cookie, const char *bytes, size_t size)
{
	sem_post(&flushing);
	sem_wait(&forking);
	usleep(20000);
	allocate_once(NULL);
	return (ssize_t)size;
}

/* No leak: fflush(NULL) allocates under a lock of libc's that fork needs too. */
static void fork_waits_for_allocating_thread(void)
{
	pthread_t thread;

	fputc('x',
	      fopencookie(NULL, "w", (cookie_io_functions_t){ .write = allocate_once_fork_waits }));
	pthread_atfork(announce_fork, NULL, NULL);
	pthread_create(&thread, NULL, (void *(*)(void *))fflush, NULL);
	sem_wait(&flushing);
	pid_t child = fork();

	if (child == 0)
		_exit(0);
	await_success(child);
	pthread_join(thread, NULL);
}

static void by_daemon(void)
{
	CHECK(daemon(0, 0) == 0);
	leak(); /* SITE */
}

/* Only the parent is to blame. */
static void leak_then_fork(void)
{
	leak(); /* SITE */
	pid_t child = fork();

	if (child)
		await_success(child);
}

/* Nobody is to blame. */
static void leak_then_exec(void)
{
	leak();
	execl("/bin/true", "true", NULL);
}

static void child_is_killed_by_parent(void)
{
	int ready[2];
	char byte;

	CHECK(pipe(ready) == 0);
	pid_t child = fork();

	if (child == 0 && write(ready[1], "x", 1) == 1)
		pause();
	CHECK(read(ready[0], &byte, 1) == 1 && kill(child, SIGKILL) == 0);
	wait(NULL);
}

/* Two of these, joined in a ring, are alive at the same time. */
static void meet_then_leak(void)
{
	char byte;

	CHECK(write(STDOUT_FILENO, "x", 1) == 1 && read(STDIN_FILENO, &byte, 1) == 1);
	leak(); /* SITE */
}

static void child_aborts_past_its_handler(void)
{
	signal(SIGABRT, (sighandler_t)getpid);
	if (fork() == 0)
		abort(); /* SITE */
	wait(NULL);
	exit(2); /* with 0, this would be a death test */
}

/* The child goes on until its standard input ends. */
static void straggler(void)
{
	char byte;

	if (fork() == 0 && read(STDIN_FILENO, &byte, 1) == 0)
		leak(); /* SITE */
}

static void only_leak(void)
{
	leak(); /* SITE */
}

SITUATIONS({ "leak", only_leak }, SITUATION(by_vfork), SITUATION(vfork_child_exits),
           SITUATION(by_posix_spawn), SITUATION(by_pidfd_spawn), SITUATION(by_system),
           SITUATION(by_popen), SITUATION(by_popen_never_closed), SITUATION(by_fexecve),
           SITUATION(by_underscore_fork), SITUATION(by_fork_system_call), SITUATION(by_clone),
           SITUATION(bare_forks_among_threads), SITUATION(fork_waits_for_allocating_thread),
           SITUATION(by_daemon), SITUATION(leak_then_fork), SITUATION(leak_then_exec),
           SITUATION(child_aborts_past_its_handler), SITUATION(child_is_killed_by_parent),
           SITUATION(meet_then_leak), SITUATION(straggler))
