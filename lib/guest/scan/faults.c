#include "guest/scan/faults.h"

#include "shared/base/compiler.h"
#include "shared/system/raw_signal.h"
#include "shared/system/slow_lock.h"

#include <sys/param.h>

static const int fault_signals[] = { SIGSEGV, SIGBUS };
static struct raw_action earlier_actions[COUNT_OF(fault_signals)];
static uint64_t earlier_mask;
static THREAD_LOCAL void **recovery;
static uintptr_t fault_address;
static bool fault_was_by_key;
static const struct mapping_list *openable;
static bool missed_a_page;

static void on_fault(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (!recovery) {
		/* Not ours: the instruction runs again, and meets the earlier handler. */
		raw_signal_restore(number, &earlier_actions[number == SIGBUS]);
		return;
	}
	fault_address = (uintptr_t)info->si_addr;
	fault_was_by_key = number == SIGSEGV && info->si_code == SEGV_PKUERR;
	__builtin_longjmp(recovery, 1);
}

void faults_begin(void)
{
	invariant(slow_lock_is_held());
	openable = NULL;
	missed_a_page = false;
	for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
		earlier_actions[i] = raw_signal_take(fault_signals[i], on_fault, SA_NODEFER, 0);
	earlier_mask = kernel_signal_mask(SIG_UNBLOCK, SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS));
}

bool faults_end(void)
{
	kernel_signal_mask(SIG_SETMASK, earlier_mask);
	for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
		raw_signal_restore(fault_signals[i], &earlier_actions[i]);
	return !missed_a_page;
}

void faults_open_protected(const struct mapping_list *mappings)
{
	openable = mappings;
}

/* The builtin saves three words, which is cheap enough to do for every block. */
static NOINLINE bool try_read(struct range range, void (*read)(struct range, void *), void *context)
{
	void *here[5];

	if (__builtin_setjmp(here))
		return false;
	recovery = here;
	read(range, context);
	return true;
}

/* Reads the part of the range that lies in the page of the last fault. */
static void read_protected(struct range range, void (*read)(struct range, void *), void *context)
{
	const struct mapping *mapping = mappings_find(openable, fault_address);
	uintptr_t page = ROUND_DOWN(fault_address, PAGE_BYTES);
	struct range part = { MAX(range.start, page), MIN(range.end, page + PAGE_BYTES) };

	/* A guard region, or the end of a file, holds nothing. */
	if (!mapping || mapping->readable) {
		missed_a_page |= fault_was_by_key;
		return;
	}
	int protection =
		(mapping->writable ? PROT_WRITE : 0) | (mapping->executable ? PROT_EXEC : 0);

	if (kernel_call(SYS_mprotect, page, PAGE_BYTES, protection | PROT_READ) < 0) {
		missed_a_page = true;
		return;
	}
	missed_a_page |= !try_read(part, read, context) && fault_was_by_key;
	kernel_call(SYS_mprotect, page, PAGE_BYTES, protection);
}

void faults_read(struct range range, void (*read)(struct range range, void *context), void *context)
{
	void **outer = recovery;

	while (range.start < range.end && !try_read(range, read, context)) {
		bool inside = fault_address >= range.start && fault_address < range.end;
		uintptr_t next = ROUND_UP((inside ? fault_address : range.start) + 1, PAGE_BYTES);

		if (inside && openable)
			read_protected(range, read, context);
		range.start = next;
	}
	recovery = outer;
}
