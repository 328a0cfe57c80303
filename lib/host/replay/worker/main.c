/* heaptrace-replay [LIBRARY]: started by `heaptrace replay`, with the library preloaded. */
#include "host/replay/worker/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct shared_area *area;

void worker_stop(uint64_t request, const char *format, ...)
{
	static atomic_flag is_stopping = ATOMIC_FLAG_INIT;
	va_list arguments;

	while (atomic_flag_test_and_set(&is_stopping))
		pause();
	va_start(arguments, format);
	vsnprintf(area->problem, sizeof area->problem, format, arguments);
	va_end(arguments);
	area->stopped_request = request;
	_exit(EXIT_FAILURE);
}

void *worker_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		worker_stop(0, "no memory for the replay's tables: %s", strerror(errno));
	return memory;
}

/* All of it is made resident now, so that it adds neither page faults nor growth later. */
static bool map_area(void)
{
	struct stat file;

	if (fstat(WORKER_AREA_FD, &file) != 0 || (size_t)file.st_size < sizeof *area)
		return false;
	area = mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
	            WORKER_AREA_FD, 0);
	if (area == MAP_FAILED)
		return false;
	/* A throwaway child writes where it should not. */
	return madvise(area, (size_t)file.st_size, MADV_DONTFORK) == 0;
}

static const struct backend *choose_backend(const char *library)
{
	const struct backend *heap =
		area->on_debug_heap ? debug_backend() : native_backend(library);

	if (area->kind == RUN_VERIFY)
		return verifying_backend(heap);
	return area->kind == RUN_LATENCY ? timing_backend(heap) : heap;
}

int main(int argc, char **argv)
{
	char order = 0;

	if (!map_area()) {
		fputs("This program is a part of 'heaptrace replay'.\n", stderr);
		return EXIT_FAILURE;
	}
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	const struct backend *backend = choose_backend(argc > 1 ? argv[1] : NULL);

	dup2(WORKER_STDERR_FD, STDOUT_FILENO);
	dup2(WORKER_STDERR_FD, STDERR_FILENO);
	lanes_start(backend, !area->on_debug_heap && area->kind == RUN_TIMED);
	while (write(WORKER_SOCKET_FD, &order, 1) == 1 && read(WORKER_SOCKET_FD, &order, 1) == 1) {
		if (order == ORDER_RUN_BATCH)
			lanes_run_batch();
		else if (backend->finish)
			backend->finish();
	}
	return EXIT_SUCCESS;
}
