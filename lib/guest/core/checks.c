#include "guest/core/checks.h"

#include "guest/core/errors.h"
#include "guest/core/settings.h"
#include "shared/heap/heap.h"
#include "shared/system/kernel.h"
#include "shared/system/slow_lock.h"

struct check_result checks_run(enum error_moment moment, uint32_t stack, bool may_abort)
{
	/*
	 * Errors are collected, and delivered after the lock is released. Delivering one may take
	 * the loader's lock or a stream's, whose holder may be waiting for the slow lock.
	 */
	struct error_list found = { 0 };

	slow_lock();
	errors_collect(&found);
	struct check_result result = { heap_check(moment, stack), false };

	errors_collect(NULL);
	slow_unlock();
	result.has_unhandled_damage = errors_deliver_all(&found, may_abort);
	return result;
}

void checks_count_call(uint32_t stack)
{
	static _Atomic uint64_t calls;
	static THREAD_LOCAL bool is_checking;
	uint64_t every = settings.options.check_every;

	if (!every || !settings.is_debug || is_checking || ++calls % every)
		return;
	is_checking = true;
	checks_run(MOMENT_CHECK, stack, true);
	is_checking = false;
}
