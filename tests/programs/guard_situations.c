/* app SITUATION [NUMBER]: what page guards and --watch must live with. Request 1 is `block`. */
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static char *block;
static long size;
static volatile char seen;

static void overrun(int unused)
{
	block[size] = 1; /* culprit */
}

static void read_before(void)
{
	seen = block[-1]; /* culprit */
}

static void *overrun_in_thread(void *unused)
{
	sigset_t mask;

	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	assert(sigismember(&mask, SIGSEGV));
	block[0] = 1;
	overrun(0);
	return NULL;
}

static void blocked_in_thread(void)
{
	sigset_t all;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	pthread_create(&thread, NULL, overrun_in_thread, NULL);
	pthread_join(thread, NULL);
}

static void blocked_alone(void)
{
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGSEGV);
	sigprocmask(SIG_BLOCK, &mask, NULL);
	overrun(0);
	sigprocmask(SIG_UNBLOCK, &mask, &mask);
	assert(sigismember(&mask, SIGSEGV) && !sigismember(&mask, SIGTRAP));
	sigprocmask(SIG_BLOCK, NULL, &mask);
	assert(!sigismember(&mask, SIGSEGV));
}

static void blocked_in_handler(void)
{
	struct sigaction action = { .sa_handler = overrun };

	sigfillset(&action.sa_mask);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	sigaction(SIGUSR1, NULL, &action);
	assert(sigismember(&action.sa_mask, SIGSEGV));
}

static sigjmp_buf recovery;

static void recover(int number)
{
	siglongjmp(recovery, number);
}

static void own_handlers(void)
{
	char *closed = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	signal(SIGSEGV, recover);
	signal(SIGTRAP, recover);
	if (sigsetjmp(recovery, 1) != SIGSEGV)
		*closed = 1;
	if (sigsetjmp(recovery, 1) != SIGTRAP)
		raise(SIGTRAP);
	signal(SIGSEGV, exit);
	signal(SIGTRAP, exit);
	overrun(0);
}

static int holding(long bytes)
{
	static const char data[1 << 14] = "data";
	int ends[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	write(ends[1], data, bytes);
	close(ends[1]);
	return ends[0];
}

/* The first call offers more room than there is, which harms nothing while little comes in. */
static void system_calls(void)
{
	struct iovec part = { block, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	assert(read(holding(size), block, size + 100) == size && strcmp(block, "data") == 0);
	assert(readv(holding(size), &part, 1) == size);
	assert(recvmsg(holding(size), &message, 0) == size);
	assert(getcwd(block, size) && *block == '/');
	assert(stat("/", (struct stat *)block) == 0 && pipe((int *)block) == 0);
	assert(write(open("/dev/null", O_WRONLY), block, size) == size);
	assert(system("cat /dev/null") == 0);
}

static void overrun_by_read(void)
{
	assert(read(holding(size + 1), block, size + 1) == size + 1); /* culprit */
}

static void overrun_by_readv(void)
{
	struct iovec part = { block, size + 1 };

	assert(readv(holding(size + 1), &part, 1) == size + 1); /* culprit */
}

static void overrun_by_fread(void)
{
	FILE *stream = fdopen(holding(2 * size), "r");

	assert(fread(block, size, 2, stream) == 2); /* culprit */
	fclose(stream);
}

static void write_out_freed(void)
{
	free(block);
	assert(write(open("copy", O_WRONLY | O_CREAT, 0600), block, size) == size); /* culprit */
	block = NULL;
}

static void *count_up(void *counter)
{
	for (int i = 0; i < 500; i++)
		__atomic_fetch_add((int *)counter, 1, __ATOMIC_RELAXED);
	return NULL;
}

static void shared_by_threads(void)
{
	pthread_t threads[4];

	memset(block, 0, size);
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, count_up, block);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	assert(*(int *)block == 2000 && (uintptr_t)block % 16 == 0);
	overrun(0);
}

static void write_long_after_free(void)
{
	free(block);
	for (int i = 0; i < 20000; i++)
		free(malloc(size));
	block[1] = 1; /* culprit */
	block = NULL;
}

/* With more live blocks than a process can have mappings, the program still gets its own. */
static void many_blocks(void)
{
	static char *blocks[70000];

	for (int i = 0; i < 70000; i++)
		assert((blocks[i] = malloc(size)));
	for (int i = 0; i < 1000; i++)
		assert(mmap(NULL, 1, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
	blocks[69999][size] = 1;
	for (int i = 0; i < 70000; i++)
		free(blocks[i]);
}

/* The program itself leaves only a few mappings. */
static void no_mappings_left(void)
{
	static char *blocks[1000];
	static void *last[32];

	for (int i = 0; i < 1 << 20; i++) {
		void *page = mmap(NULL, 1, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (page == MAP_FAILED)
			break;
		last[i % 32] = page;
	}
	for (int i = 0; i < 32; i++)
		munmap(last[i], 1);
	for (int i = 0; i < 1000; i++)
		assert((blocks[i] = malloc(size)));
	blocks[999][size] = 1;
	for (int i = 0; i < 1000; i++)
		free(blocks[i]);
}

static void late_stack(void)
{
	for (int i = 0; i < 5000; i++)
		free(malloc(size));
	free(block);
	block = malloc(size); /* allocation */
	overrun(0);
}

#define SITUATION(name)                                                                            \
	if (strcmp(argv[1], #name) == 0)                                                           \
	name()

int main(int argc, char **argv)
{
	size = atol(argv[2]);
	block = malloc(size); /* allocation */
	SITUATION(read_before);
	SITUATION(blocked_in_thread);
	SITUATION(blocked_alone);
	SITUATION(blocked_in_handler);
	SITUATION(own_handlers);
	SITUATION(system_calls);
	SITUATION(overrun_by_read);
	SITUATION(overrun_by_readv);
	SITUATION(overrun_by_fread);
	SITUATION(write_out_freed);
	SITUATION(shared_by_threads);
	SITUATION(write_long_after_free);
	SITUATION(many_blocks);
	SITUATION(no_mappings_left);
	SITUATION(late_stack);
	free(block);
	puts("went on");
	return 0;
}
