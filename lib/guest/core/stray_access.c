#include "guest/core/stray_access.h"

#include "guest/core/errors.h"
#include "guest/core/thread.h"
#include "shared/heap/bounds.h"
#include "shared/heap/stray.h"

#include <errno.h>

enum {
	RUNS_PER_THREAD = 16, /* an unrolled loop has several at once */
	ERRORS_PER_STACK = 1000,
	TALLY_BITS = 15,
	TALLY_PROBES = 16
};

/* One instruction's accesses as it runs out of a block, and perhaps on through others. */
struct stray_run {
	struct range last;
	uint64_t request;       /* of the block that it began at */
	uint64_t next_request;  /* the thread's, at the last access */
	int64_t first_position; /* see position_of() */
	uint32_t stack;
	bool has_left_block;
};

struct stray_runs {
	struct stray_run runs[RUNS_PER_THREAD];
	unsigned started;
};

struct tally {
	_Atomic uint64_t key, count;
};

/* Apart, so that a flood of blocks cannot push the counts of stacks out. */
static struct tally *_Atomic by_block, *_Atomic by_stack;

/* How often the pair has been counted before. A full table forgets: an error is never lost. */
static uint64_t count_pair(struct tally *_Atomic *table, uint64_t first, uint64_t second)
{
	const uint64_t odd = 0x9E3779B97F4A7C15U;
	uint64_t key = (first * odd + second) * odd | 1;
	size_t home = key >> (64 - TALLY_BITS);
	struct tally *none = NULL;

	if (!*table)
		atomic_compare_exchange_strong(
			table, &none,
			pages_keep(((1 << TALLY_BITS) + TALLY_PROBES) * sizeof *none));
	struct tally *tallies = *table;

	if (!tallies)
		return 0;
	for (struct tally *tally = tallies + home; tally < tallies + home + TALLY_PROBES; tally++) {
		uint64_t found = 0;

		if (atomic_compare_exchange_strong(&tally->key, &found, key) || found == key)
			return tally->count++;
	}
	tallies[home].key = key;
	tallies[home].count = 1;
	return 0;
}

/* Equal for one mistake that is made on block after block, whatever their sizes. */
static int64_t position_of(const struct heap_error *error)
{
	return error->offset - (error->kind == ERROR_OVERFLOW ? (int64_t)error->size : 0);
}

/* The bytes between two accesses, less the live block that the lower one may lead into. */
static size_t skipped_between(struct range a, struct range b)
{
	uintptr_t from = MIN(a.end, b.end);
	uintptr_t to = MAX(a.start, b.start);
	size_t valid = heap_valid_bytes(from);

	from += valid == SIZE_MAX ? 0 : valid;
	return to > from ? to - from : 0;
}

static bool continues(const struct stray_run *run, const struct thread *thread, struct range access,
                      const struct heap_error *error)
{
	size_t skipped = skipped_between(run->last, access);

	if (error->request == run->request || run->next_request != thread->next_request)
		return false;
	if (!skipped)
		return true;
	/* A loop with a stride, unless it looks like the same mistake on the next block. */
	return skipped <= PAGE_BYTES + error->size &&
	       (run->has_left_block || position_of(error) != run->first_position);
}

static struct stray_run *run_of(struct stray_runs *runs, uint32_t stack)
{
	for (struct stray_run *run = runs->runs; run < runs->runs + RUNS_PER_THREAD; run++)
		if (run->stack == stack)
			return run;
	return &runs->runs[runs->started++ % RUNS_PER_THREAD];
}

/* Notes the access. True if it only carries on a run that began at another block. */
static bool extends_run(struct thread *thread, struct range access, const struct heap_error *error)
{
	if (!thread->stray_runs && !(thread->stray_runs = pages_keep(sizeof *thread->stray_runs)))
		return false;
	struct stray_run *run = run_of(thread->stray_runs, error->detected_stack);
	bool is_same_code = run->stack == error->detected_stack;
	bool extends = is_same_code && continues(run, thread, access, error);

	if (!is_same_code || (!extends && run->request != error->request))
		*run = (struct stray_run){ .stack = error->detected_stack,
			                   .request = error->request,
			                   .first_position = position_of(error) };
	run->has_left_block = extends;
	run->last = access;
	run->next_request = thread->next_request;
	return extends;
}

static void report_if_new(struct thread *thread, struct instruction_site site, struct range access,
                          struct heap_error *error)
{
	/* Repeats are known by the whole stack: one instruction in memcpy serves many callers. */
	error->detected_stack = unwind_instruction(thread->unwinder, site.frame, site.link).stack;
	if (extends_run(thread, access, error) ||
	    count_pair(&by_block, error->detected_stack,
	               error->request << 8 | error->kind << 1 | error->is_read))
		return;
	/* By the block's stack too, so that a flood of one finding cannot hide another. */
	if (count_pair(&by_stack, error->kind,
	               (uint64_t)error->detected_stack << 32 | error->stack) < ERRORS_PER_STACK)
		errors_report(error);
}

void stray_access_report(struct instruction_site site, uintptr_t address, size_t size,
                         bool is_write)
{
	int saved_errno = errno;
	struct range access = { address, address + MIN(size, UINTPTR_MAX - address) };
	struct thread *thread = thread_enter();
	struct heap_error error;

	if (thread && heap_explain_access(access, is_write, &error)) {
		heap_expect_access(access, is_write);
		report_if_new(thread, site, access, &error);
	}
	if (thread)
		thread_leave(thread);
	errno = saved_errno;
}
