#include "shared/system/slow_lock.h"

#include "shared/system/kernel.h"

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

enum {
	FORK_PATIENCE_MILLISECONDS = 500
};

static _Atomic uint32_t state;
static _Atomic time_t fork_deadline; /* 0 unless the holder is inside fork */
static THREAD_LOCAL time_t own_deadline;
static THREAD_LOCAL uint64_t holder_mask;
static THREAD_LOCAL unsigned depth;

static time_t milliseconds_now(void)
{
	return (time_t)(kernel_nanoseconds() / 1000000);
}

/*
 * A thread in fork holds this lock and then takes libc's locks, one of which this thread may hold.
 * If the fork has made no progress by its deadline, this thread borrows the lock from it.
 */
static bool take_from_stuck_fork(void)
{
	time_t deadline = fork_deadline;

	return deadline && milliseconds_now() >= deadline &&
	       atomic_compare_exchange_strong(&fork_deadline, &deadline, 0);
}

void slow_lock(void)
{
	if (depth) {
		depth++;
		return;
	}
	uint64_t mask = kernel_signal_mask(SIG_SETMASK, UINT64_MAX);
	uint32_t expected = UNLOCKED;

	if (!atomic_compare_exchange_strong(&state, &expected, LOCKED)) {
		while (atomic_exchange(&state, CONTENDED) != UNLOCKED && !take_from_stuck_fork()) {
			/* The holder may be waiting for this thread to stop. */
			kernel_signal_mask(SIG_SETMASK, mask);
			kernel_wait(&state, CONTENDED, FORK_PATIENCE_MILLISECONDS * 1000L);
			kernel_signal_mask(SIG_SETMASK, UINT64_MAX);
		}
	}
	depth = 1;
	holder_mask = mask;
}

bool slow_try_lock(void)
{
	uint32_t expected = UNLOCKED;

	if (!atomic_compare_exchange_strong(&state, &expected, LOCKED))
		return false;
	depth = 1;
	holder_mask = UINT64_MAX;
	return true;
}

void slow_lock_begin_fork(void)
{
	fork_deadline = own_deadline = milliseconds_now() + FORK_PATIENCE_MILLISECONDS;
}

void slow_lock_end_fork(void)
{
	unsigned held = depth;
	uint64_t mask = holder_mask;

	if (atomic_compare_exchange_strong(&fork_deadline, &own_deadline, 0))
		return;
	depth = 0;
	slow_lock();
	depth = held;
	holder_mask = mask;
}

void slow_lock_after_fork(void)
{
	fork_deadline = 0;
	state = depth ? LOCKED : UNLOCKED;
}

void slow_unlock(void)
{
	invariant(depth && state != UNLOCKED);
	if (--depth)
		return;
	uint64_t mask = holder_mask;

	if (atomic_exchange(&state, UNLOCKED) == CONTENDED)
		kernel_wake(&state);
	kernel_signal_mask(SIG_SETMASK, mask);
}

bool slow_lock_is_held(void)
{
	return depth;
}
