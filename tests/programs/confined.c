/* Each gives something up, and then loses a block while another thread holds one. */
#include "situation.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static sem_t ready;

static void *hold(void *unused)
{
	void *volatile held = malloc(32);

	sem_post(&ready);
	while (held)
		pause();
	return NULL;
}

static void leak_beside_thread(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, hold, NULL) == 0);
	sem_wait(&ready);
	leak(); /* SITE */
}

static void changes_root(void)
{
	CHECK(chroot(".") == 0);
	leak_beside_thread();
}

static void drops_privileges(void)
{
	CHECK(setgid(65534) == 0 && setuid(65534) == 0);
	leak_beside_thread();
}

static void drops_privileges_then_execs(void)
{
	CHECK(setgid(65534) == 0 && setuid(65534) == 0);
	execl("./app", "app", "leak_beside_thread", NULL);
}

static void uses_all_descriptors(void)
{
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, 32 });
	while (dup(STDIN_FILENO) >= 0)
		;
	leak_beside_thread();
}

static void filter(unsigned call, unsigned action)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, action),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){ 4, rules }) ==
	      0);
}

static void open_is_refused(void)
{
	filter(SYS_openat, SECCOMP_RET_ERRNO | EACCES);
	leak_beside_thread();
}

static void open_is_fatal(void)
{
	filter(SYS_openat, SECCOMP_RET_KILL_PROCESS);
	leak_beside_thread();
}

/* Runs the remaining arguments as in an old container. */
static void without_pidfd(void)
{
	filter(SYS_pidfd_open, SECCOMP_RET_ERRNO | ENOSYS);
	execvp(arguments[2], arguments + 2);
}

static void exhausts_memory(void)
{
	void **chain = NULL;

	for (void **block; (block = malloc(60000)); chain = block)
		*block = chain;
	for (void **next; chain; chain = next) {
		next = *chain;
		free(chain);
	}
	leak(); /* SITE */
}

/* What the heap holds back is then all that the scan can have. */
static void leaves_no_address_space(void)
{
	exhausts_memory();
	for (size_t size = 1 << 20; size; size /= 2)
		while (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
		       MAP_FAILED)
			;
}

SITUATIONS(SITUATION(leak_beside_thread), SITUATION(changes_root), SITUATION(drops_privileges),
           SITUATION(drops_privileges_then_execs), SITUATION(uses_all_descriptors),
           SITUATION(open_is_refused), SITUATION(open_is_fatal), SITUATION(without_pidfd),
           SITUATION(exhausts_memory), SITUATION(leaves_no_address_space))
