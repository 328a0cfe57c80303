#include "guest/inspect/snapshot.h"

#include "guest/access/coverage.h"
#include "guest/core/announce.h"
#include "guest/core/errors.h"
#include "guest/core/process.h"
#include "guest/core/recording.h"
#include "guest/core/settings.h"
#include "guest/inspect/leaks.h"
#include "guest/inspect/lsan_settings.h"
#include "shared/system/slow_lock.h"

#include <errno.h>
#include <stdlib.h>

enum {
	SNAPSHOT_STACK_BYTES = 128 << 10,
	/*
	 * A snapshot inside the runtime needs a second log, and from then on every entry needs a
	 * stamp. So it is put off this many times.
	 */
	TRIES_OUTSIDE_RUNTIME = 16
};

struct snapshot {
	uint32_t number;
	const ucontext_t *context;
};

static uint32_t last_taken;

/* Logs what the report needs to know of a process, and would otherwise learn only at its end. */
static void describe_process(struct thread *thread)
{
	static uint32_t described;

	announce_modules(thread->log);
	coverage_log(thread->log);
	if (described != recording.process)
		lsan_settings_read_inside(thread);
	described = recording.process;
}

static void check_and_scan(struct thread *thread, const struct stopped_threads *world,
                           uint32_t number)
{
	log_message(thread->log, MESSAGE_SNAPSHOT_BEGIN, &number, sizeof number, NULL);
	describe_process(thread);
	if (settings.is_debug && world)
		leaks_check_guards(MOMENT_CHECK);
	const char *gap = leaks_scan(thread, world, number);

	log_message(thread->log, MESSAGE_SNAPSHOT_END, &number, sizeof number, gap);
	last_taken = number;
}

static void take_snapshot(void *argument)
{
	const struct snapshot *snapshot = argument;
	struct thread_position position = position_at_signal(snapshot->context);
	struct thread *thread = thread_enter();
	struct stopped_threads world;

	if (!thread)
		return;
	enum stop_outcome outcome = try_stop_world(&world, &position, position_if_stoppable);

	if (outcome != WORLD_BUSY)
		check_and_scan(thread, outcome == WORLD_STOPPED ? &world : NULL, snapshot->number);
	resume_world(&world);
	thread_leave(thread);
}

static bool is_good_moment(void)
{
	static THREAD_LOCAL unsigned tries;

	if (own_thread && !idle_thread && ++tries < TRIES_OUTSIDE_RUNTIME)
		return false;
	tries = 0;
	return position_is_stoppable();
}

/* Where it cannot be done now, nothing is said, and the recorder asks again. */
static void on_request(const ucontext_t *context)
{
	struct snapshot snapshot = { recording.session->wanted_snapshot, context };
	int saved_errno = errno;

	if (!snapshot.number || !process_is_current() || !is_good_moment() || !slow_try_lock())
		return;
	char *stack = snapshot.number == last_taken ? NULL : pages_map(SNAPSHOT_STACK_BYTES);

	errors_postpone_abort();
	if (stack)
		cpu_call_on_stack(stack + SNAPSHOT_STACK_BYTES, take_snapshot, &snapshot);
	pages_unmap(stack);
	bool aborts = errors_allow_abort();

	slow_unlock();
	if (stack && aborts)
		abort();
	errno = saved_errno;
}

void snapshot_start(void)
{
	stop_world_listen(on_request);
}
