/* What a program says about its own pools. */
#include "guest/api/api.h"

#include "guest/core/pools.h"

int heaptrace_pool_alloc(void *pool, void *piece, size_t size)
{
	uintptr_t end = (uintptr_t)1 << ADDRESS_BITS;

	if (!piece || size >= end || (uintptr_t)piece >= end - size)
		return api_fail(EINVAL);
	struct thread *thread = api_enter();
	struct heap_request request = { .size = size, .call = CALL_POOL };

	if (!thread)
		return -1;
	bool allowed = prepare_request(thread, CALL_SITE(), &request);
	int error = allowed ? pools_add(thread, pool, piece, &request) : ENOMEM;

	if (!allowed)
		policy_note_failure(thread, &request, true);
	thread->next_request += !error;
	thread_leave(thread);
	return error ? api_fail(error) : 0;
}

int heaptrace_pool_free(void *pool, void *piece)
{
	struct thread *thread = api_enter();

	if (!thread)
		return -1;
	bool done = !piece ||
	            pools_remove(thread, pool, piece, thread_stack(thread, CALL_SITE()).stack);

	thread_leave(thread);
	return done ? 0 : api_fail(EINVAL);
}

int heaptrace_pool_clear(void *pool)
{
	struct thread *thread = api_enter();

	if (!thread)
		return -1;
	pools_clear(thread, pool, thread_stack(thread, CALL_SITE()).stack);
	thread_leave(thread);
	return 0;
}
