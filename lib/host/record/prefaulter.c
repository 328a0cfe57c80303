#include "host/record/prefaulter.h"

#include "host/util/worker_thread.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

struct request {
	uint64_t pid, address;
};

/*
 * madvise populates only the caller's own memory. So this starts a write from a null pointer: the
 * kernel brings in the page that is to be written, and then finds nothing to copy into it.
 */
static void fault_in(struct request request)
{
	struct iovec nothing = { NULL, 1 };
	struct iovec page = { (void *)request.address, 1 };

	process_vm_writev((pid_t)request.pid, &nothing, 1, &page, 1, 0);
}

static void *work(void *argument)
{
	const struct prefaulter *prefaulter = argument;
	struct request request;

	while (read(prefaulter->requests[0], &request, sizeof request) == sizeof request)
		fault_in(request);
	return NULL;
}

static bool start(struct prefaulter *prefaulter)
{
	if (usable_processors() < 2 || pipe2(prefaulter->requests, O_CLOEXEC) != 0)
		return false;
	fcntl(prefaulter->requests[1], F_SETFL, O_NONBLOCK);
	if (worker_thread_start(&prefaulter->thread, work, prefaulter))
		return true;
	close(prefaulter->requests[0]);
	close(prefaulter->requests[1]);
	return false;
}

void prefaulter_add(struct prefaulter *prefaulter, uint32_t pid, uint64_t address)
{
	struct request request = { pid, address };

	if (!prefaulter->was_asked)
		prefaulter->is_running = start(prefaulter);
	prefaulter->was_asked = true;
	if (prefaulter->is_running)
		(void)!write(prefaulter->requests[1], &request, sizeof request);
}

void prefaulter_stop(struct prefaulter *prefaulter)
{
	if (!prefaulter->is_running)
		return;
	close(prefaulter->requests[1]);
	pthread_join(prefaulter->thread, NULL);
	close(prefaulter->requests[0]);
}
