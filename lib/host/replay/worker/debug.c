/* The debug heap. An error counts as noticed only when the heap itself finds it. */
#include "host/replay/worker/worker.h"

#include "shared/heap/heap.h"
#include "shared/heap/stray.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>

enum {
	GUARD_PAGES_REACH = 64 << 10
};

static struct heap_cache *caches[MAX_LANES];
static struct replayed_error *volatile committing;
static sigjmp_buf after_access;

static void notice(const struct heap_error *error)
{
	if (committing && committing->error.kind == error->kind &&
	    committing->error.request == error->request) {
		committing->outcome = OUTCOME_NOTICED;
		return;
	}
	struct error_range range = area_errors_about(area, error->request);

	for (size_t i = range.first; error->request && i < range.end; i++) {
		struct replayed_error *replayed = &area_errors(area)[i];

		if (replayed->outcome == OUTCOME_UNNOTICED && replayed->error.kind == error->kind)
			replayed->outcome = OUTCOME_NOTICED;
	}
}

static struct heap_request request_for(const struct op *op)
{
	return (struct heap_request){ .size = op->size,
		                      .request = op_request(op),
		                      .alignment_log2 = op->alignment_log2,
		                      .call = op->call,
		                      .type = BLOCK_NORMAL,
		                      .guard = op->guard };
}

static char *allocate(const struct op *op)
{
	struct heap_request request = request_for(op);

	return heap_allocate(caches[own_lane], &request);
}

static void free_by(enum heap_call call, char *pointer)
{
	struct heap_block block;

	if (heap_begin_free(pointer, call, 0, &block))
		heap_finish_free(caches[own_lane], (void *)block.address);
}

static void release(const struct op *op, char *block)
{
	free_by(op->call, block);
}

static char *resize(const struct op *op, char *start)
{
	struct heap_request request = request_for(op + 1);
	struct heap_block block;

	if (heap_find(start, &block) && block.is_live && heap_resize_in_place(&block, &request))
		return start;
	char *moved = heap_allocate(caches[own_lane], &request);

	if (moved && heap_begin_free(start, CALL_REALLOC, 0, &block)) {
		memcpy(moved, start, block.size < request.size ? block.size : request.size);
		heap_finish_free(caches[own_lane], start);
	}
	return moved;
}

/* Whatever the trace says, only the block's own bytes and guards are touched. */
static bool may_touch(const struct replayed_error *replayed, const char *byte)
{
	uintptr_t from_reach = (uintptr_t)byte - (uintptr_t)replayed->block + GUARD_PAGES_REACH;
	struct heap_block block;

	if (heap_find(byte, &block))
		return block.request == replayed->error.request;
	return guard_that_catches(&replayed->error) != GUARD_BYTES && heap_owns(byte) &&
	       from_reach < replayed->error.size + 2 * (uint64_t)GUARD_PAGES_REACH;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (!committing)
		signal(number, SIG_DFL);
	else if (!heap_fault(info->si_addr, !error_is_read(&committing->error), 0))
		siglongjmp(after_access, 1);
}

/* As in the recorded run, the heap is asked first. Making the access would add nothing. */
static void check_access(const struct replayed_error *replayed)
{
	const struct heap_error *error = &replayed->error;
	uintptr_t nearest = (uintptr_t)replayed->block + (uint64_t)error->offset;
	struct heap_error found;

	if (error->offset < 0 && error->length)
		nearest += MIN(error->length - 1,
		               -(uint64_t)error->offset - (error->kind == ERROR_UNDERFLOW));
	if (heap_explain_access((struct range){ nearest, nearest + 1 }, !error_is_read(error),
	                        &found) &&
	    found.kind == error->kind && found.request == error->request)
		notice(&found);
}

static void repeat_error(struct replayed_error *replayed)
{
	const struct heap_error *error = &replayed->error;
	char on_stack[16];

	replayed->outcome = OUTCOME_UNNOTICED;
	/*
	 * The free that follows is made with the recorded call. A wrong size or alignment is no
	 * matter of the heap's state, and the trace's word is taken for it.
	 */
	if (error->kind == ERROR_MISMATCHED_FREE) {
		if (error_is_wrong_deletion(error))
			replayed->outcome = OUTCOME_NOTICED;
		return;
	}
	committing = replayed;
	if (sigsetjmp(after_access, 1) == 0) {
		if (error_is_bad_free(error))
			free_by(error->released_by, bad_pointer(replayed, on_stack));
		else if (error->moment == MOMENT_ACCESS)
			check_access(replayed);
		else
			stray_access(replayed, may_touch);
	}
	committing = NULL;
}

static void finish(void)
{
	if (area->kind == RUN_ERRORS)
		heap_check(MOMENT_EXIT, 0);
}

const struct backend *debug_backend(void)
{
	static const struct backend backend = { allocate, release, resize, repeat_error, finish };
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	heap_start(&(struct heap_options)HEAP_OPTIONS_DEFAULT, notice);
	for (uint32_t i = 0; i < area->lane_count; i++) {
		caches[i] = heap_cache_for_thread();
		if (!caches[i])
			worker_stop(0, "no memory for the debug heap");
	}
	sigaction(SIGSEGV, &action, NULL);
	return &backend;
}
