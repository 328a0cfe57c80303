/* Blocks that the kernel reads or writes. */
#include "excess.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

static int ends[2];

/* Gives a socket on which that many bytes wait. */
static int holding(size_t count)
{
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	CHECK(write(ends[1], "0123456789abcdef", count) == count);
	return ends[0];
}

/* In these three the buffer is said to be bigger than it is. Only the bytes that move count. */
STEP(read)
{
	char *block = malloc(9);

	CHECK(read(holding(9 + excess), block, 100) == 9 + excess); /* finds overflow */
	free(block);
}

STEP(readv)
{
	struct iovec parts[] = { { malloc(4), 4 }, { malloc(5), 100 } };

	CHECK(readv(holding(9 + excess), parts, 2) == 9 + excess); /* finds overflow */
	free(parts[0].iov_base);
	free(parts[1].iov_base);
}

STEP(recvmsg)
{
	struct iovec part = { malloc(9), 100 };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	CHECK(recvmsg(holding(9 + excess), &message, 0) == 9 + excess); /* finds overflow */
	free(part.iov_base);
}

STEP(write)
{
	char *block = calloc(9, 1);

	CHECK(write(holding(0), block, 9 + excess) == 9 + excess); /* finds overflow */
	free(block);
}

STEP(getcwd)
{
	char path[4096];
	char *block = malloc(strlen(getcwd(path, sizeof path)) + 1 - excess);

	CHECK(getcwd(block, sizeof path)); /* finds overflow */
	free(block);
}

STEP(stat)
{
	struct stat *status = malloc(sizeof *status - excess);

	CHECK(stat(".", status) == 0); /* finds overflow */
	free(status);
}

STEP(open)
{
	char *path = strdup("missing");

	AROUND_FREE(path, open(path, O_RDONLY)); /* finds read-after-free */
}

STEP(execve)
{
	char *path = strdup("missing");

	AROUND_FREE(path, execve(path, arguments, environ)); /* finds read-after-free */
}

static void ignore(int number)
{
}

STEP(signal_onto_freed_stack)
{
	stack_t stack = { .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };

	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore, .sa_flags = SA_ONSTACK },
	          NULL);
	AROUND_FREE(stack.ss_sp, raise(SIGUSR1)); /* finds write-after-free */
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}
