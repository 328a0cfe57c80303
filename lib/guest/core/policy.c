#include "guest/core/policy.h"

#include "guest/core/breakpoint.h"
#include "guest/core/checks.h"
#include "guest/core/fault_injection.h"
#include "guest/core/observer.h"
#include "guest/core/settings.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "shared/system/glibc.h"

#include <sys/param.h>

THREAD_LOCAL unsigned policy_leak_checks_off;

struct range policy_slow_free_callers;

static _Atomic uint64_t last_checkpoint, changes;
static _Atomic bool sees_every_call, awaits_forwarded_call;

void policy_reconsider(void)
{
	changes++;
	thread_force_slow_paths();
}

void policy_see_every_call(void)
{
	sees_every_call = true;
	policy_slow_free_callers = (struct range){ 0, UINTPTR_MAX };
	policy_reconsider();
}

uint64_t policy_checkpoint(const struct thread *thread)
{
	uint64_t line = thread_requests_taken();

	/*
	 * The thread with the newest range keeps it, so that a single thread's numbers have no gap.
	 */
	if (thread->requests_end == line + 1)
		line = thread->next_request - 1;
	for (uint64_t last = last_checkpoint;
	     last < line && !atomic_compare_exchange_weak(&last_checkpoint, &last, line);)
		;
	policy_reconsider();
	return line;
}

void policy_start(void)
{
	policy_slow_free_callers = linking.loader;
	awaits_forwarded_call = linking.own_malloc &&
	                        !dynamic_imports(linking.own_malloc, GLIBC_INNER_PREFIX "malloc");
	if (settings.is_debug && settings.options.check_every)
		policy_see_every_call();
}

static enum guard_style usual_guard(void)
{
	return settings.is_debug && settings.options.guard != GUARD_AUTO ? settings.options.guard
	                                                                 : GUARD_BYTES;
}

/*
 * A call of a function that the program's own allocator defines can have come only from there, or
 * from the loader, whose blocks are ignored: it calls us even where a shim stands in front.
 */
static void note_if_forwarded(const struct heap_request *request)
{
	if (awaits_forwarded_call && request->type != BLOCK_IGNORE &&
	    dynamic_find(linking.own_malloc, call_name(request->call)))
		awaits_forwarded_call = false;
}

bool policy_sees_programs_heap(void)
{
	return !awaits_forwarded_call;
}

static uint64_t next_slow_request(const struct thread *thread)
{
	const struct heap_options *options = &settings.options;
	const uint64_t named[] = { options->break_at, options->fail_at, options->watch };
	uint64_t next = thread->requests_end;

	if (sees_every_call || awaits_forwarded_call || usual_guard() != GUARD_BYTES)
		return 0;
	for (size_t i = 0; i < COUNT_OF(named); i++)
		if (named[i] >= thread->next_request)
			next = MIN(next, named[i]);
	return next;
}

static uint64_t next_number(struct thread *thread)
{
	if (thread->next_request == thread->requests_end || thread->next_request <= last_checkpoint)
		thread_take_requests(thread);
	return thread->next_request;
}

bool policy_decide(struct thread *thread, struct heap_request *request, uint32_t stack_seen)
{
	uint64_t changes_seen = changes;

	checks_count_call(request->stack);
	note_if_forwarded(request);
	request->request = next_number(thread);
	bool allowed = !observer->request || observer->request(thread, request);

	/* The program's hook may have allocated. */
	request->request = next_number(thread);
	request->guard = request->request == settings.options.watch ? GUARD_WATCH : usual_guard();
	thread->next_slow_request = next_slow_request(thread);
	atomic_thread_fence(memory_order_seq_cst);
	if (changes != changes_seen)
		thread->next_slow_request = 0;
	if (request->request == settings.options.break_at)
		breakpoint_at_request(request);
	return allowed && request->request != settings.options.fail_at &&
	       !(settings.options.fail_stack && stack_seen <= SLOW_REQUESTS_PER_STACK &&
	         fault_injection_matches(request->stack));
}

void policy_note_failure(struct thread *thread, const struct heap_request *request, bool on_purpose)
{
	struct failed_message failed = { request->size, on_purpose ? request->request : 0,
		                         request->stack };

	if (observer->failure)
		observer->failure(request);
	/* It keeps its number, so that the requests before and after are those of any other run. */
	thread->next_request += on_purpose;
	log_message(thread->log, MESSAGE_FAILED, &failed, sizeof failed, NULL);
}
