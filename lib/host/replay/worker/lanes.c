/* Runs a batch's operations, each lane in a thread of its own. This is the timed part. */
#include "host/replay/worker/worker.h"
#include "shared/system/kernel.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	TOUCH_STRIDE = 4096,
	SPINS_BEFORE_SLEEP = 2000,
	THREAD_STACK_SIZE = 256 << 10
};

struct lane {
	/* Twice the number of signals, plus 1 while another thread sleeps on it. */
	_Alignas(64) atomic_uint signals;
	sem_t start;
	pthread_t retired; /* the thread that left the lane at `resume` */
	const struct op *resume;
};

_Thread_local uint32_t own_lane;
static struct lane lanes[MAX_LANES];
static sem_t lane_done;
static const struct backend *backend;
static bool bypasses_backend, touches_blocks;

static void give_signal(struct lane *lane, unsigned count)
{
	if (atomic_exchange(&lane->signals, 2 * count) & 1)
		syscall(SYS_futex, &lane->signals, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void await_signal(struct lane *lane, unsigned count)
{
	unsigned seen;

	for (int spins = 0; (seen = atomic_load(&lane->signals)) < 2 * count;) {
		if (spins < SPINS_BEFORE_SLEEP)
			spins++;
		else if (atomic_compare_exchange_strong(&lane->signals, &seen, seen | 1))
			syscall(SYS_futex, &lane->signals, FUTEX_WAIT_PRIVATE, seen | 1, NULL);
	}
}

/* A program writes to what it allocates, and only that makes the pages resident. */
static ALWAYS_INLINE void touch(const struct op *op, volatile char *block, uint64_t from)
{
	uint64_t size = op->size;

	if (unlikely(from >= size))
		return;
	block[from] = 1;
	block[size - 1] = 1;
	while (unlikely((from += TOUCH_STRIDE) < size))
		block[from] = 1;
}

static COLD void check_null(const struct op *op)
{
	if (op->size)
		worker_stop(op_request(op), "%s of %" PRIu64 " bytes returned NULL",
		            call_name(op->call), op->size);
}

static void settle(const struct op *op, char *block, uint64_t kept_bytes)
{
	area_slots(area)[op->slot] = block;
	if (!block)
		check_null(op);
	else if (touches_blocks)
		touch(op, block, kept_bytes);
}

/* An error on a block that the replay never had cannot be repeated. */
static void repeat_error(struct replayed_error *replayed)
{
	if (replayed->block || (!replayed->error.request && error_is_bad_free(&replayed->error)))
		backend->repeat_error(replayed);
}

/* Returns the last operation that it used, or NULL if this thread is to end. */
static NOINLINE const struct op *run_op(const struct op *op)
{
	char **slots = area_slots(area);

	switch ((enum op_code)op->code) {
	case OP_ALLOCATE_SIMPLE:
	case OP_ALLOCATE:
		settle(op, backend->allocate(op), 0);
		break;
	case OP_RELEASE_SIMPLE:
	case OP_RELEASE:
		backend->release(op, slots[op->slot]);
		break;
	case OP_RESIZE:
		settle(op + 1, backend->resize(op, slots[op->slot]), op->size);
		return op + 1;
	case OP_SIGNAL:
		give_signal(&lanes[own_lane], (unsigned)op->size);
		break;
	case OP_WAIT:
		await_signal(&lanes[op->slot], (unsigned)op->size);
		break;
	case OP_NEW_THREAD:
		lanes[own_lane].resume = op + 1;
		return NULL;
	case OP_KEEP:
		area_errors(area)[op->size].block = slots[op->slot];
		break;
	case OP_ERROR:
		repeat_error(&area_errors(area)[op->size]);
	}
	return op;
}

static ALWAYS_INLINE bool run_ops(const struct op *op, bool is_direct)
{
	struct area_lane *lane = &area->lanes[own_lane];
	const struct op *end = area_ops(area) + lane->first + lane->count;
	char **slots = area_slots(area);

	for (; op < end; op++) {
		lane->current = op;
		if (is_direct && op->code == OP_ALLOCATE_SIMPLE) {
			char *block = native_allocators[op->call](op->size);

			slots[op->slot] = block;
			if (likely(block))
				touch(op, block, 0);
			else
				check_null(op);
		} else if (is_direct && likely(op->code == OP_RELEASE_SIMPLE)) {
			native_releasers[op->call](slots[op->slot]);
		} else {
			op = run_op(op);
			if (!op)
				return false;
		}
	}
	lane->current = NULL;
	return true;
}

/* From `op`, or from the batch's start. False if this thread is to end. */
static bool run_lane(const struct op *op)
{
	if (!op)
		op = area_ops(area) + area->lanes[own_lane].first;
	return bypasses_backend ? run_ops(op, true) : run_ops(op, false);
}

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		continue;
}

static void start_thread(void *(*run)(void *lane), struct lane *lane)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	int error = pthread_create(&thread, &attributes, run, lane);

	if (error)
		worker_stop(0, "cannot start %" PRIu32 " threads (%s); try --serial",
		            area->lane_count, strerror(error));
	pthread_attr_destroy(&attributes);
}

static void *lane_thread(void *argument)
{
	struct lane *lane = argument;
	bool goes_on = true;

	own_lane = (uint32_t)(lane - lanes);
	if (lane->resume) {
		/* Wait, so that the allocator has taken back the old thread's caches. */
		pthread_join(lane->retired, NULL);
		goes_on = run_lane(lane->resume);
	}
	while (goes_on) {
		sem_post(&lane_done);
		await(&lane->start);
		goes_on = run_lane(NULL);
	}
	lane->retired = pthread_self();
	start_thread(lane_thread, lane);
	return NULL;
}

static void note_crash(int signal)
{
	const struct op *op = area->lanes[own_lane].current;

	if (op && !area->stopped_request) {
		area->stopped_request = area_request_of(area, op);
		area->stopped_call = op->call;
	}
	raise(signal);
}

void lanes_start(const struct backend *chosen, bool is_native)
{
	static const int fatal[] = { SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP };
	struct sigaction on_crash = { .sa_handler = note_crash, .sa_flags = SA_RESETHAND };

	area->ops = area_ops(area);
	backend = chosen;
	bypasses_backend = is_native;
	touches_blocks = area->kind != RUN_VERIFY;
	for (size_t i = 0; area->kind != RUN_ERRORS && i < COUNT_OF(fatal); i++)
		sigaction(fatal[i], &on_crash, NULL);
	sem_init(&lane_done, 0, 0);
	for (uint32_t i = 1; i < area->lane_count; i++) {
		sem_init(&lanes[i].start, 0, 0);
		start_thread(lane_thread, &lanes[i]);
		await(&lane_done);
	}
}

void lanes_run_batch(void)
{
	uint32_t running = 0;

	for (uint32_t i = 0; i < area->lane_count; i++)
		atomic_store(&lanes[i].signals, 0);
	uint64_t start = kernel_nanoseconds();

	for (uint32_t i = 1; i < area->lane_count; i++) {
		if (area->lanes[i].count) {
			sem_post(&lanes[i].start);
			running++;
		}
	}
	run_lane(NULL);
	for (; running; running--)
		await(&lane_done);
	area->nanoseconds += kernel_nanoseconds() - start;
}
