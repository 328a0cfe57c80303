#include "base/slow_lock.h"

#include "base/kernel.h"

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

static _Atomic uint32_t state;
static uint64_t holder_mask;
static THREAD_LOCAL unsigned depth;

void slow_lock(void)
{
	if (depth) {
		depth++;
		return;
	}
	uint64_t mask = kernel_signal_mask(SIG_SETMASK, UINT64_MAX);
	uint32_t expected = UNLOCKED;

	if (!atomic_compare_exchange_strong(&state, &expected, LOCKED)) {
		while (atomic_exchange(&state, CONTENDED) != UNLOCKED) {
			/* The holder may be waiting for this thread to stop. */
			kernel_signal_mask(SIG_SETMASK, mask);
			kernel_wait(&state, CONTENDED, 1000000);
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

void slow_lock_after_fork(void)
{
	if (!depth)
		state = UNLOCKED;
}

void slow_unlock(void)
{
	if (--depth)
		return;
	uint64_t mask = holder_mask;

	if (atomic_exchange(&state, UNLOCKED) == CONTENDED)
		kernel_wake(&state);
	kernel_signal_mask(SIG_SETMASK, mask);
}
