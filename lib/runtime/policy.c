#include "runtime/policy.h"

#include "runtime/signals.h"

#include <sys/param.h>
#include <sys/resource.h>

enum {
	REQUEST_RANGE = 1024,
	GUARDED_FIRST = 2048,
	GUARDED_FOR_STACKS = 1024,
	/* A block that outlives this many requests may be in heavy use, and must not be slow. */
	CLOSE_GUARD_AGE = 1 << 13,
	/* A guarded block takes 64 KiB of address space; guards get an eighth of any limit. */
	ADDRESS_SPACE_PER_GUARD = 8 * (64 << 10)
};

THREAD_LOCAL unsigned policy_leak_checks_off;

static _Atomic uint64_t requests_taken;
static _Atomic int64_t first_budget, stack_budget;

void policy_start(void)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	if (!runtime.is_debug || runtime.options.guard != GUARD_AUTO)
		return;
	kernel_call(SYS_getrlimit, RLIMIT_AS, &limit);
	int64_t affordable = (int64_t)(limit.rlim_cur / ADDRESS_SPACE_PER_GUARD);

	first_budget = MIN(affordable / 3 * 2, GUARDED_FIRST);
	stack_budget = MIN(affordable / 3, GUARDED_FOR_STACKS);
}

static bool spend(_Atomic int64_t *budget)
{
	return *budget > 0 && atomic_fetch_sub(budget, 1) > 0;
}

static enum guard_style choose_guard(uint64_t request, uint32_t stack_seen)
{
	if (!runtime.is_debug)
		return GUARD_BYTES;
	if (request == runtime.options.watch)
		return GUARD_WATCH;
	if (runtime.options.guard != GUARD_AUTO)
		return runtime.options.guard;
	return spend(&first_budget) || (stack_seen <= GUARDED_PER_STACK && spend(&stack_budget))
	               ? GUARD_PAGE
	               : GUARD_BYTES;
}

static uint64_t next_special(const struct thread *thread)
{
	const struct heap_options *options = &runtime.options;
	const uint64_t named[] = { options->break_at, options->fail_at, options->watch };
	uint64_t next = thread->requests_end;

	if (first_budget > 0 ||
	    (runtime.is_debug && options->guard != GUARD_AUTO && options->guard != GUARD_BYTES))
		return 0;
	for (size_t i = 0; i < COUNT_OF(named); i++)
		if (named[i] >= thread->next_request)
			next = MIN(next, named[i]);
	return next;
}

bool policy_decide(struct thread *thread, struct heap_request *request, uint32_t stack_seen)
{
	if (thread->next_request == thread->requests_end) {
		thread->next_request = atomic_fetch_add(&requests_taken, REQUEST_RANGE) + 1;
		thread->requests_end = thread->next_request + REQUEST_RANGE;
		if (runtime.options.guard == GUARD_AUTO && thread->next_request > CLOSE_GUARD_AGE)
			heap_move_guards_away(thread->next_request - CLOSE_GUARD_AGE);
	}
	request->request = thread->next_request;
	request->guard = (uint8_t)choose_guard(request->request, stack_seen);
	thread->next_special = next_special(thread);
	if (request->request == runtime.options.break_at)
		signals_raise(SIGTRAP);
	return request->request != runtime.options.fail_at;
}

void policy_note_failure(struct thread *thread, const struct heap_request *request, bool on_purpose)
{
	struct failed_message failed = { request->size, on_purpose ? request->request : 0,
		                         request->stack };

	/* It keeps its number, so that the requests before and after are those of any other run. */
	thread->next_request += on_purpose;
	log_message(thread->log, MESSAGE_FAILED, &failed, sizeof failed, NULL);
}

uint64_t policy_requests_taken(void)
{
	return requests_taken;
}
