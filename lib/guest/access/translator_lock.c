#include "guest/access/translator_lock.h"

#include "guest/access/code_cache.h"
#include "guest/access/gate.h"
#include "shared/system/fork_wipe.h"
#include "shared/system/kernel.h"
#include "shared/system/signal_deferral.h"

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

enum {
	/* The program's own stack may be a coroutine's, with a few hundred bytes to spare. */
	STACK_BYTES = 128 << 10
};

/* The page above the stack. A fork zeroes it, since the holder does not live on in the child. */
static _Atomic uint32_t *state;

bool translator_lock_start(void)
{
	char *stack = code_cache_map_table(STACK_BYTES + PAGE_BYTES, false);

	if (!stack)
		return false;
	state = (_Atomic uint32_t *)(stack + STACK_BYTES);
	fork_wipe_add(stack + STACK_BYTES, PAGE_BYTES);
	return true;
}

void with_translator_lock(void (*function)(void *), void *argument)
{
	uint64_t mask = signal_deferral_begin();
	uint32_t expected = UNLOCKED;

	if (!atomic_compare_exchange_strong(state, &expected, LOCKED)) {
		fork_wipe_if_due();
		while (atomic_exchange(state, CONTENDED) != UNLOCKED)
			kernel_call(SYS_futex, state, FUTEX_WAIT, CONTENDED);
	}
	gate_call_keeping_vectors(function, argument, state);
	if (atomic_exchange(state, UNLOCKED) == CONTENDED)
		kernel_call(SYS_futex, state, FUTEX_WAKE, 1);
	signal_deferral_end(mask);
}
